// One case: its line in the list, and what opens under it.

const SIGNS = { won: "✓", lost: "✕", errored: "!", correct: "✓", incorrect: "✕", invalid: "!" };
const LETTERS = new Map([["yellow", "Y"], ["green", "G"], ["blue", "B"], ["purple", "P"]]);

// Every element is made here. Strings become text nodes, so no word of a model's is read as markup.
function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) if (value !== undefined) made.setAttribute(name, value);
  for (const child of children.flat()) if (child) made.append(child);
  return made;
}

const isRecord = (value) => value !== null && typeof value === "object" && !Array.isArray(value);
const isWords = (value) => Array.isArray(value) && value.every((word) => typeof word === "string");
const isListOf = (value, fits) => Array.isArray(value) && value.every((item) => isRecord(item) && fits(item));
const leaves = (value) => (typeof value === "object" ? Object.values(value ?? {}).flatMap(leaves) : [String(value)]);

// A task of the user's may have `turns` and an `answer` too, so the whole shape has to fit.
function isGame({ turns, answer }) {
  const isMove = (move) => isWords(move.words) && ["correct", "incorrect", "invalid"].includes(move.verdict);
  return (
    isListOf(answer, (group) => isWords(group.words)) &&
    answer.length === 4 &&
    isListOf(turns, (turn) => isListOf(turn.moves, isMove))
  );
}

function groupsOf({ turns, answer }) {
  const right = turns.flatMap((turn) => turn.moves).filter((move) => move.verdict === "correct");
  return answer.map((group, index) => ({
    ...group,
    letter: LETTERS.get(group.color) ?? String(index + 1),
    found: right.some((move) => group.words.includes(move.words[0])),
  }));
}

function caseElement(played, { arm, showRepeat }) {
  const repeat = showRepeat && element("span", { class: "quiet" }, ` #${played.repeat}`);
  const summary = element(
    "summary",
    {},
    element("span", { class: `badge outcome ${played.outcome}` }, `${SIGNS[played.outcome]} ${played.outcome}`),
    element("span", { class: "id" }, played.id, repeat),
    arm && element("span", { class: "arm" }, arm),
    preview(played),
    played.newly.length > 0 && element("span", { class: `badge ${played.outcome}` }, `newly ${played.outcome}`),
  );
  const details = element("details", { class: "case" }, summary);
  details.addEventListener("toggle", () => details.append(opened(played)), { once: true });
  return details;
}

function preview({ error, detail }) {
  const line = (text) => element("span", { class: "preview quiet" }, text.slice(0, 200));
  if (!isGame(detail)) return line(error ?? leaves(detail.inputs ?? detail).join(" · "));
  const groups = groupsOf(detail);
  const label = `${groups.filter((group) => group.found).length} of 4 groups found`;
  const pips = groups.map(({ found, letter }) =>
    found ? element("span", { "data-group": letter }, letter) : element("span", {}, "–"),
  );
  return [
    element("span", { class: "pips", role: "img", "aria-label": label, title: label }, pips),
    line(groups.map((group) => group.name || group.words.join(", ")).join(" · ")),
  ];
}

function opened(played) {
  const { turns, answer, ...others } = played.detail;
  const drawn = isGame(played.detail);
  const fields = Object.entries(drawn ? others : played.detail).map(([name, value]) => titled(name, outline(value)));
  return element(
    "div",
    { class: "opened" },
    played.newly.map((against) => element("p", {}, `Newly ${played.outcome} against the ${against}.`)),
    played.error && element("p", { class: "error text" }, played.error),
    drawn && game(turns, groupsOf(played.detail)),
    fields.length > 0 && element("div", { class: "fields" }, fields),
    facts(played),
  );
}

function titled(title, content, className) {
  return element("div", { class: className }, element("h3", {}, title), content);
}

function facts({ scores, misses, spent, slices }) {
  const rounded = Object.entries(scores).map(([name, score]) => [name, Math.round(score * 1000) / 1000]);
  const pairs = [...rounded, ...Object.entries(misses), ...Object.entries(spent)];
  return element(
    "ul",
    { class: "facts" },
    pairs.map(([name, value]) => element("li", {}, `${name} `, element("b", {}, String(value)))),
    slices.map((slice) => element("li", {}, slice)),
  );
}

function outline(value) {
  if (value && typeof value === "string") return element("div", { class: "text" }, value);
  if (!Object.keys(value ?? {}).length) return element("code", {}, JSON.stringify(value));
  if (Array.isArray(value)) return element("ol", {}, value.map((item) => element("li", {}, outline(item))));
  const pair = ([name, item]) => [element("dt", {}, name), element("dd", {}, outline(item))];
  return element("dl", {}, Object.entries(value).flatMap(pair));
}

function game(turns, groups) {
  const letters = new Map(groups.flatMap((group) => group.words.map((word) => [word, group.letter])));
  const guesses = element("ol", { class: "turns" }, turns.map((turn) => turnElement(turn, letters)));
  return element("div", { class: "game" }, titled("answer", groups.map(band), "board"), titled("guesses", guesses));
}

function band({ name, color, words, letter, found }) {
  const status = `${LETTERS.has(color) ? color : `group ${letter}`} · ${found ? "✓ found" : "✕ missed"}`;
  const heading = element("p", {}, element("b", {}, name), element("small", {}, status));
  return element("div", { class: "group", "data-group": letter }, heading, tiles(words));
}

function tiles(words, letters) {
  const tile = (word) => element("span", { class: "tile", "data-group": letters?.get(word) }, word);
  return element("div", { class: "tiles" }, words.map(tile));
}

function turnElement({ moves, reasoning, reply, forced }, letters) {
  const rows = moves.map(({ words, verdict, feedback }) =>
    element(
      "div",
      { class: `move ${verdict}` },
      words.length ? tiles(words, letters) : element("code", { class: "unread text" }, reply || "(no reply)"),
      element("span", { class: "feedback" }, `${SIGNS[verdict]} ${feedback ?? verdict}`),
    ),
  );
  const why = forced ? "The last four words, played without asking the model." : reasoning;
  return element("li", { class: "turn" }, rows, why && element("p", { class: "quiet text" }, why));
}
