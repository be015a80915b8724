// Chooses and orders the rows of the list. A row is `{ example, shown }`, where `shown` holds the example's plays in
// the columns on show. A play is one case: an example, played once by one arm. case_list.py describes the data.

const { arms, groups, plays, texts, pictures } = data;

// A play's changes from an earlier run or program, in the comparison that the reader has chosen.
const flipsOf = (play) => (play.flips ?? []).filter(({ against }) => !state.against || against === state.against);

const hasOutcome = (outcome) => (shown) => shown.some((play) => play.outcome === outcome);
const hasMoved = (direction) => (shown) => shown.flatMap(flipsOf).some((flip) => flip.direction === direction);
const hasMishap = (kind) => (shown) => shown.some((play) => play.mishaps.some(([its]) => its === kind));
const isUnstable = (shown) =>
  [...Map.groupBy(shown, (play) => play.arm).values()].some((own) => hasOutcome("success")(own) && hasOutcome("failure")(own));

// The filter buttons, by their value in the address. `label` takes the task's words, and `accepts` a row's plays.
const FILTERS = new Map([
  ["all", { label: () => "all", accepts: () => true }],
  ["success", { label: (words) => words.success, accepts: hasOutcome("success") }],
  ["failure", { label: (words) => words.failure, accepts: hasOutcome("failure") }],
  ["error", { label: () => "errored", accepts: hasOutcome("error") }],
  ["worse", { label: (words) => words.worse, accepts: hasMoved("worse") }],
  ["better", { label: (words) => words.better, accepts: hasMoved("better") }],
  ["unstable", { label: () => "unstable", accepts: isUnstable }],
  // Each kind of mishap in the run, such as "second try" or "cut off", has a filter too.
  ...plays.flatMap((play) => play.mishaps).map(([kind]) => [kind, { label: () => kind, accepts: hasMishap(kind) }]),
]);

// A row's mean score. A row with nothing but errors has none, and gets `otherwise`.
function meanScore({ shown }, otherwise) {
  const scores = shown.filter((play) => "score" in play).map((play) => play.score);
  return scores.length ? scores.reduce((sum, score) => sum + score) / scores.length : otherwise;
}

// The orders that a group's rows can be in, with its default first. Rows with a lower `rank` come first.
function ordersOf(group) {
  const asGiven = { value: "data", label: "In the data's order", rank: () => 0 };
  if (group.isGraded) {
    return [
      { value: "lowest", label: "Lowest score first", rank: (row) => meanScore(row, Number.MAX_VALUE) },
      { value: "highest", label: "Highest score first", rank: (row) => -meanScore(row, -Number.MAX_VALUE) },
      asGiven,
    ];
  }
  const failures = ({ shown }) => shown.filter((play) => play.outcome === "failure").length;
  return [asGiven, { value: "failures", label: `Most often ${group.words.failure} first`, rank: (row) => -failures(row) }];
}

const chosenOrder = (group) => ordersOf(group).find(({ value }) => value === state.sort) ?? ordersOf(group)[0];

// Makes text comparable however it was typed: in any case, and with straight or curly quotes.
function normalize(text) {
  return text.replace(/[‘’‚‛ʼ´]/g, "'").replace(/[“”„‟]/g, '"').normalize("NFKC").toLowerCase();
}

// The field names that DSPy's adapters put in every reply: <answer>, [[ ## answer ## ]] and "answer":.
const FIELD_MARKERS = /<\/?\w+>|\[\[ ## \w+ ## \]\]|"\w+":/g;

// A stored text without its pictures and without the page's own notes.
const plainText = (index) => [texts[index]].flat().filter((piece) => typeof piece === "string").join("\n");

// The text that is particular to a play. Prompts, field names and a game's feedback would match every case.
function searchableText(play) {
  const isGame = play.view || arms[play.arm].hasRules;
  const fields = play.fields.filter(([section]) => !(isGame && section === "feedback"));
  const toolResults = play.calls.flatMap((call) => call.request).filter(([role]) => role.startsWith("tool "));
  const replies = play.calls.flatMap((call) => call.reply);
  const { answer = [], turns = [] } = play.view ?? {};
  const parts = [
    !play.view && play.answer,
    "error" in play && plainText(play.error),
    fields.map(([, , text]) => plainText(text)),
    toolResults.map(([, text]) => plainText(text)),
    play.calls.flatMap((call) => call.tools ?? []).map(([call, result]) => [plainText(call), plainText(result)]),
    (play.dialogue ?? []).map((line) => line.slice(1, 3).map(plainText)),
    replies.map(([, text]) => plainText(text).replace(FIELD_MARKERS, " ")),
    // The banner counts "second tries", so a reader may well type that.
    play.mishaps.map(([kind]) => (kind === "second try" ? "second try, second tries" : kind)),
    answer.map(({ tiles, label }) => [tiles, label]),
    // A turn's note repeats the model's reply, so it is needed only if the page had no room for that.
    turns.map(({ tiles, mark, note }) => [tiles, mark === "invalid" && mark, play.callsLeftOut && note]),
  ];
  return normalize(parts.flat(Infinity).filter(Boolean).join("\n"));
}

function mentions({ example, shown }, term) {
  example.searchable ??= normalize([example.id, ...example.slices].join("\n"));
  return example.searchable.includes(term) || shown.some((play) => (play.searchable ??= searchableText(play)).includes(term));
}

// Finds the rows that match every word of the search and the chosen cell of the confusion matrix, in order.
function findRows(group, columns) {
  const query = normalize(state.q.trim());
  const terms = query.split(/\s+/).filter(Boolean);
  const { rank } = chosenOrder(group);
  // An id such as 3 is also in many replies, so the example with exactly that id comes first.
  const isNamed = ({ example }) => Number(query !== "" && normalize(example.id) === query);
  return group.examples
    .map((example) => ({ example, shown: example.plays.filter((play) => columns.includes(play.arm)) }))
    .filter((row) => row.shown.length > 0 && isInChosenCell(row, group) && terms.every((term) => mentions(row, term)))
    .sort((a, b) => isNamed(b) - isNamed(a) || rank(a) - rank(b));
}
