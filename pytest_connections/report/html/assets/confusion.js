// A classifier's confusion matrix. Choosing one of its cells filters the list.

const NO_CLASS = "(no class)";
const NO_CELL = { expected: "", predicted: "" };
const MOST_MISTAKES = 20;

// With more classes than fit on the screen, the commonest mistakes are listed in place of the matrix.
const narrowScreen = matchMedia("(width < 48rem)");
const mostClasses = () => (narrowScreen.matches ? 10 : 16);

// The matrix is of one arm: the one that the reader has chosen, or else the last.
const chosenArm = (group) => group.arms.find((index) => String(index) === state.arm);
const matrixArm = (group) => chosenArm(group) ?? group.arms.at(-1);

// The class that each of the matrix's plays of an example predicted.
function predictedClasses(example, group) {
  const answered = example.plays.filter((play) => play.arm === matrixArm(group) && play.outcome !== "error");
  return answered.map((play) => (group.classes.has(play.predicted) ? play.predicted : NO_CLASS));
}

// Whether a row belongs to the chosen cell. While no cell is chosen, every row does.
function isInChosenCell({ example }, group) {
  return !state.predicted || (example.class === state.expected && predictedClasses(example, group).includes(state.predicted));
}

// Counts the plays in each cell, as a map from the expected class to a map from the predicted class to the count.
function countCells(group) {
  const counts = new Map([...group.classes].map((name) => [name, new Map()]));
  for (const example of group.examples.filter((example) => example.class !== null)) {
    const row = counts.get(example.class);
    for (const predicted of predictedClasses(example, group)) row.set(predicted, (row.get(predicted) ?? 0) + 1);
  }
  return counts;
}

// Makes the caption and the matrix. `choose` is called with the cell to filter by, or with NO_CELL.
function confusionElements(group, choose) {
  const counts = countCells(group);
  const cells = [...counts].flatMap(([expected, row]) => [...row].map(([predicted, count]) => ({ expected, predicted, count })));

  function cellButton(expected, predicted, prefix) {
    const count = counts.get(expected).get(predicted);
    if (!count) return "·";
    const isChosen = state.expected === expected && state.predicted === predicted;
    const label = `${expected} taken for ${predicted}: ${count}`;
    const attributes = { type: "button", class: expected === predicted ? "success" : "failure", title: label };
    const button = element("button", { ...attributes, "aria-label": label, "aria-pressed": isChosen }, prefix, formatCount(count));
    // The larger the cell's share of its row, the stronger its colour.
    button.style.setProperty("--share", count / [...counts.get(expected).values()].reduce((sum, each) => sum + each));
    button.addEventListener("click", () => choose(isChosen ? NO_CELL : { expected, predicted }));
    return button;
  }
  const caption = (text) => element("p", { class: "quiet" }, element("b", {}, arms[matrixArm(group)].name), `: ${text}`);

  if (group.classes.size > mostClasses()) {
    const mistakes = cells.filter((cell) => cell.expected !== cell.predicted).sort((a, b) => b.count - a.count);
    const buttons = mistakes.slice(0, MOST_MISTAKES).map(({ expected, predicted }) => cellButton(expected, predicted, `${expected} → ${predicted} × `));
    if (buttons.length === 0) return [];
    return [caption("the commonest mistakes, as expected → predicted. Choose one to list its cases."), element("div", { class: "mistakes" }, buttons)];
  }

  const columns = [...group.classes, ...(cells.some((cell) => cell.predicted === NO_CLASS) ? [NO_CLASS] : [])];
  const columnHead = (name) => element("th", { scope: "col", title: name }, element("span", {}, name));
  // A long name such as "lost_or_stolen_card" may break after an underscore.
  const rowHead = (name) => element("th", { scope: "row" }, name.split(/(?<=_)/).map((part) => [part, element("wbr", {})]));
  const row = (expected) => element("tr", {}, rowHead(expected), columns.map((name) => element("td", {}, cellButton(expected, name))));
  const table = element(
    "table",
    { class: columns.length > 5 ? "many" : undefined },
    element("tr", {}, element("td", {}), columns.map(columnHead)),
    [...group.classes].map(row),
  );
  table.style.setProperty("--classes", columns.length);
  return [caption("rows are expected, and columns predicted. Choose a cell to list its cases."), table];
}
