// What opens under a row of the list: the example once, and then its plays side by side.

const EXAMPLE_SECTIONS = ["inputs", "expected"]; // the other sections differ from play to play
const hasRepeats = plays.some((play) => play.repeat > 0);

const formatScore = (score) => score.toLocaleString("en", Math.abs(score) < 1 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 2 });
const playName = (play) => arms[play.arm].name + (hasRepeats ? `, repeat ${play.repeat}` : "");
const titled = (title, ...content) => element("div", {}, element("h4", {}, title), content);
const factList = (facts) => facts.length > 0 && element("ul", { class: "facts" }, facts.map((fact) => element("li", {}, fact)));

function openedExample(example, shown) {
  const first = shown.find((play) => play.view || play.fields.length) ?? shown[0];
  const changed = shown.flatMap((play) => flipsOf(play).map((flip) => ({ flip, play })));
  const paired = new Set(changed.flatMap(({ flip, play }) => [play, plays[flip.before]]));
  const unpaired = shown.filter((play) => !paired.has(play));
  const sections = sectionElements(first.fields.filter(([section]) => EXAMPLE_SECTIONS.includes(section)));
  // The answer's marks say which parts one play found, so they are dropped where several plays are on show.
  const isOnePlay = shown.length === 1 && changed.length === 0;
  const answer = first.view?.answer?.map((row) => tileRow(isOnePlay ? row : { ...row, mark: "" }, arms[first.arm]));
  return element(
    "div",
    { class: "opened" },
    sections.length > 0 && element("div", { class: "fields" }, sections),
    answer && titled("answer", element("div", { class: "answer" }, answer)),
    changed.map(({ flip, play }) => beforeAndAfter(flip, play)),
    unpaired.length > 0 && element("div", { class: "plays" }, unpaired.map((play) => playPanel(play, playName(play), arms[play.arm]))),
    factList(example.slices),
  );
}

// Shows a play that changed beside the earlier one.
function beforeAndAfter(flip, play) {
  const arm = arms[play.arm];
  const before = plays[flip.before];
  const news = element("b", {}, `${capitalize(arm.words[flip.direction])} against ${flip.against}.`);
  const panels = [before && playPanel(before, "Before", arm, flip), playPanel(play, `After: ${playName(play)}`, arm, flip)];
  return element("div", { class: "flip" }, element("p", {}, news, ` ${flip.parting}`), element("div", { class: "plays" }, panels));
}

// Shows one play. `parting` has the indexes of the first turn and call at which it differs from the play beside it.
function playPanel(play, title, arm, parting = {}) {
  const turns = (play.view?.turns ?? []).map((row, index) =>
    element("li", { class: index === parting.turn ? "parting" : undefined }, tileRow(row, arm)),
  );
  const fields = play.fields.filter(([section]) => !EXAMPLE_SECTIONS.includes(section));
  const showsPrediction = fields.some(([section]) => section === "prediction");
  // A view already tells what happened. Without one, the only call, or the first that differs, starts open.
  const openCall = play.view ? null : (parting.call ?? (play.calls.length === 1 ? 0 : null));
  const calls = play.calls.map((call, index) => callElement(call, index, { isParting: index === parting.call, isOpen: index === openCall }));
  const badge = "score" in play ? element("span", { class: "badge graded" }, `score ${formatScore(play.score)}`) : outcomeBadge(play.outcome, arm.words);
  return element(
    "div",
    { class: "play" },
    element("h3", {}, badge, element("span", {}, title), !showsPrediction && element("span", { class: "quiet" }, play.answer)),
    "error" in play && element("div", { class: "problem" }, textElement(play.error)),
    turns.length > 0 && element("ol", { class: "turns" }, turns),
    play.dialogue && titled("dialogue", element("ol", { class: "dialogue" }, play.dialogue.map(dialogueLine))),
    sectionElements(fields),
    calls.length > 0 && titled("calls", calls),
    play.callsLeftOut && element("p", { class: "quiet" }, `Calls left out of this page: ${play.callsLeftOut}. \`pytest-connections show\` prints them.`),
    factList([...play.mishaps.map(([kind, count]) => `${kind} × ${count}`), ...play.facts]),
  );
}

// Shows a message of a conversation, or a tool call with its result.
function dialogueLine([speaker, text, result, hasFailed]) {
  const outcome = speaker === "tool" && plainText(result) && [element("h5", { class: hasFailed ? "failure" : undefined }, hasFailed ? "raised" : "result"), textElement(result)];
  return element("li", { class: `by-${speaker}` }, element("h5", {}, speaker), textElement(text), outcome);
}

// Shows the stored text with this index, with its pictures and with the notes on what was left out of it.
function textElement(index) {
  const pieceElement = (piece) => {
    if (typeof piece === "string") return piece;
    return "picture" in piece ? element("img", { src: pictures[piece.picture], alt: "A picture" }) : element("i", { class: "quiet" }, piece.note);
  };
  return element("div", { class: "text" }, [texts[index]].flat().map(pieceElement));
}

function sectionElements(fields) {
  const field = ([, name, text]) => element("div", { class: "field" }, name && element("b", {}, name), textElement(text));
  return [...Map.groupBy(fields, ([section]) => section)].map(([section, own]) => titled(section, own.map(field)));
}

// Shows a model call as a line that opens on its request and reply. The tools that it called are always in sight.
function callElement({ title, facts, request, reply, error, tools = [] }, index, { isParting, isOpen }) {
  const passage = ([role, text, foldLabel]) => [
    role && element("h5", { class: role === "tool error" ? "failure" : undefined }, role),
    foldLabel ? foldElement({ class: "folded" }, foldLabel, () => textElement(text)) : textElement(text),
  ];
  const makeContent = () =>
    element(
      "div",
      {},
      element("div", { class: "request" }, request.map(passage)),
      element(
        "div",
        { class: "reply" },
        reply.map(([role, text]) => passage([role === "assistant" ? "reply" : role, text])),
        error && element("div", { class: "problem text" }, error),
      ),
    );
  const toolLine = ([call, result, hasFailed]) =>
    element(
      "span",
      { class: "tool" },
      element("code", {}, plainText(call)),
      plainText(result) && element("span", { class: hasFailed ? "failure" : "quiet" }, ` ${hasFailed ? "raised" : "→"} ${plainText(result)}`),
    );
  const summary = [element("b", {}, `${index + 1}. ${title}`), " ", element("span", { class: "quiet" }, error ? "failed" : facts), tools.map(toolLine)];
  return foldElement({ class: isParting ? "call parting" : "call", open: isOpen ? "" : undefined }, summary, makeContent);
}

// Gives an element the arm's colour of this name, and the name's first letter for readers who cannot tell colours apart.
function tint(target, colorName, arm) {
  const color = arm.colors.find(([name]) => name === colorName)?.[1];
  if (/^#[\da-f]{3,8}$/i.test(color)) target.style.setProperty("--tint", color);
  if (colorName) {
    target.dataset.letter = [...colorName][0].toUpperCase();
    target.title = colorName;
  }
  return target;
}

// Shows one row of a view, such as a guess. results/view.py describes its fields.
function tileRow({ tiles = [], colors = [], mark = "", label = "", note = "" }, arm) {
  const tile = (text, index) => tint(element("span", { class: "tile" }, text), colors[colors.length > 1 ? index : 0], arm);
  return element(
    "div",
    { class: `move ${mark}` },
    element("div", { class: "tiles" }, tiles.map(tile)),
    element("p", {}, element("span", { class: "label" }, `${SIGNS[mark] ?? ""} ${label}`), " ", element("span", { class: "quiet note" }, note)),
  );
}

// Sums up a view as a small square for each part of its answer, coloured if the part was found.
function answerSquares(view, arm) {
  const square = ({ mark, colors }) => tint(element("span", {}), mark === "right" && (colors?.[0] ?? "✓"), arm);
  return element("span", { class: "squares", role: "img", "aria-label": view.summary }, view.answer.map(square));
}
