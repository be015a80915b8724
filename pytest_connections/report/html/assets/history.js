// The history page: an unstable example opens on its runs. history.py describes the data.

// Makes the line of one run: how each repeat went, and the command that prints the case.
function runElement(run, [idArgument, ...outcomes], words) {
  return element(
    "li",
    {},
    element("b", {}, run.name),
    element("span", { class: "quiet" }, run.started),
    outcomes.map((outcome) => outcomeBadge(outcome, words)),
    element("code", {}, `pytest-connections show ${idArgument} ${run.argument}`),
  );
}

document.querySelectorAll(".trend-card").forEach((card, trendIndex) => {
  const { words, runs, examples } = data[trendIndex];
  card.querySelectorAll(".unstable details").forEach((details, exampleIndex) => {
    const line = (played, runIndex) => played && runElement(runs[runIndex], played, words);
    fillWhenOpened(details, () => element("ol", { class: "runs" }, examples[exampleIndex].map(line)));
  });
});
