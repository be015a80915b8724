// Draws the list of examples and its controls from the state. Only one page of it is in the document at a time.

const PAGE_SIZE = 25;

const chosenGroup = () => groups.find((_, index) => String(index) === state.task) ?? groups[0];

// Adds to a group of tasks what the list needs and can work out from the data.
function prepareGroup(group) {
  const own = group.arms.map((index) => arms[index]);
  for (const example of group.examples) example.plays = example.plays.map((index) => plays[index]);
  group.words = own[0].words;
  group.isGraded = own.some((arm) => arm.isGraded);
  group.classes = new Set(group.examples.map((example) => example.class).filter((name) => name !== null).sort());
  group.earlierSides = [...new Set(group.examples.flatMap((example) => example.plays.flatMap(flipsOf)).map((flip) => flip.against))];
  // Columns are narrow, so their names drop the prefix that all the models share, such as "openrouter/openai/".
  const prefix = own[0].label.match(/^[^[(]*\//)?.[0].split(/(?<=\/)/) ?? [];
  while (!own.every((arm) => arm.label.startsWith(prefix.join("")))) prefix.pop();
  for (const arm of own) {
    const task = own.some((other) => other.task !== arm.task) ? `${arm.task}: ` : "";
    arm.name = task + arm.label;
    arm.shortName = task + arm.label.slice(prefix.join("").length);
  }
}

// Shows how a play went, as its score or as the sign of its outcome.
function markElement(play, arm) {
  if ("score" in play) return element("b", { class: "mark graded", title: "score" }, formatScore(play.score));
  return element("b", { class: `mark ${play.outcome}`, role: "img", "aria-label": arm.words[play.outcome] }, SIGNS[play.outcome]);
}

// Shows one arm's part of a row: a mark for each repeat, and the answer of the repeat that is most worth reading.
function cellElement(shown, armIndex) {
  const arm = arms[armIndex];
  const repeats = shown.filter((play) => play.arm === armIndex);
  const name = element("span", { class: "arm" }, arm.shortName);
  if (repeats.length === 0) return element("span", { class: "cell quiet" }, name, "not played");
  const merit = (play) => play.score ?? { success: 1, failure: 0, error: -Number.MAX_VALUE }[play.outcome];
  const play = repeats.find((each) => flipsOf(each).length) ?? repeats.toSorted((a, b) => merit(a) - merit(b))[0];
  const answer = "error" in play ? plainText(play.error) : play.answer || arm.words[play.outcome];
  const hasSquares = play.view?.answer?.length > 1 && !("error" in play);
  const directions = new Set(flipsOf(play).map((flip) => flip.direction));
  return element(
    "span",
    { class: "cell" },
    name,
    repeats.map((each) => markElement(each, arm)),
    hasSquares ? answerSquares(play.view, arm) : element("span", { class: "said", title: answer }, answer),
    [...directions].map((direction) => element("span", { class: `badge ${direction}` }, arm.words[direction])),
  );
}

function rowElement({ example, shown }, columns) {
  const title = element("span", { class: "title" }, element("b", { class: "id" }, example.id), " ", element("span", { class: "quiet" }, example.question));
  const expected = example.expected && element("span", { class: "expected" }, element("span", { class: "quiet" }, "expected "), example.expected);
  const summary = [element("span", { class: "about" }, title, expected), columns.map((armIndex) => cellElement(shown, armIndex))];
  const openIds = () => state.open.split("\n").filter(Boolean);
  const row = foldElement({ class: "case", open: openIds().includes(example.id) ? "" : undefined }, summary, () => openedExample(example, shown));
  row.addEventListener("toggle", () => {
    // The event also comes for a row that was drawn open, and for one that is no longer in the list.
    if (!row.isConnected || row.open === openIds().includes(example.id)) return;
    const others = openIds().filter((id) => id !== example.id);
    state = { ...state, open: (row.open ? [...others, example.id] : others).join("\n") };
    saveAddress("cases", { asNewEntry: false });
  });
  return row;
}

function drawMenus(group) {
  const drawMenu = (id, options, chosen, isUseful) => {
    byId(id).replaceChildren(...options.map(([label, value]) => new Option(label, value)));
    byId(id).value = chosen;
    byId(id).hidden = !isUseful;
  };
  const models = group.arms.map((index) => [arms[index].shortName, index]);
  const sides = group.earlierSides.map((side) => [`Changed against ${side}`, side]);
  const orders = ordersOf(group).map(({ label, value }) => [label, value]);
  drawMenu("task", groups.map(({ name }, index) => [name, index]), groups.indexOf(group), groups.length > 1);
  drawMenu("arm", [["All models", ""], ...models], chosenArm(group) ?? "", models.length > 1);
  drawMenu("against", [["Changed against any side", ""], ...sides], state.against, sides.length > 1);
  drawMenu("sort", orders, chosenOrder(group).value, group.isGraded || models.length > 1 || hasRepeats);
  if (byId("search").value !== state.q) byId("search").value = state.q;
}

// Each button counts the rows that it would show. One that could never show any is hidden.
function drawFilters(group, rows) {
  for (const button of byId("filters").children) {
    const { label, accepts } = FILTERS.get(button.value);
    const count = rows.filter(({ shown }) => accepts(shown)).length;
    button.replaceChildren(`${capitalize(label(group.words))} `, element("span", {}, formatCount(count)));
    button.setAttribute("aria-pressed", button.value === state.filter);
    button.hidden = button.value !== state.filter && !group.examples.some((example) => accepts(example.plays));
  }
}

// Draws the matrix, and above the list a line that names its chosen cell.
function drawConfusion(group) {
  const matrix = byId("confusion");
  // The cells are made anew, so the keyboard's focus has to be handed to the new one.
  const focusedTitle = matrix.contains(document.activeElement) && document.activeElement.title;
  matrix.replaceChildren(...(group.classes.size ? confusionElements(group, changeState) : []));
  [...matrix.querySelectorAll("button")].find((button) => button.title === focusedTitle)?.focus();
  byId("chosen-cell").hidden = !state.predicted;
  byId("chosen-cell").firstElementChild.textContent = `Only where ${arms[matrixArm(group)].name} took ${state.expected} for ${state.predicted}`;
}

function drawPage(rows, columns) {
  const pages = Math.max(1, Math.ceil(rows.length / PAGE_SIZE));
  const page = Math.min(pages, Math.max(1, parseInt(state.page) || 1));
  const [start, end] = [(page - 1) * PAGE_SIZE, Math.min(page * PAGE_SIZE, rows.length)];
  const names = columns.map((index) => element("span", { title: arms[index].name }, arms[index].shortName));
  byId("list").style.setProperty("--columns", columns.length);
  byId("list").className = columns.length > 1 ? "several" : "";
  byId("list").replaceChildren(
    element("div", { class: "heads quiet" }, element("span", {}, "example"), names),
    ...rows.slice(start, end).map((row) => rowElement(row, columns)),
  );
  byId("count").textContent = rows.length ? `${formatCount(start + 1)} to ${formatCount(end)} of ${formatCount(rows.length)}` : "No case matches.";
  for (const [id, target] of [["previous", page - 1], ["next", page + 1]]) {
    // A button that is really `disabled` would drop the keyboard's focus.
    byId(id).setAttribute("aria-disabled", target < 1 || target > pages);
    Object.assign(byId(id), { value: target, hidden: pages < 2 });
  }
}

function drawList() {
  if (!byId("cases")) return;
  const group = chosenGroup();
  // The address may have been typed by hand, or come from another run's page.
  if (!group.earlierSides.includes(state.against)) state = { ...state, against: "" };
  if (!FILTERS.has(state.filter)) state = { ...state, filter: "all" };

  const columns = chosenArm(group) === undefined ? group.arms : [chosenArm(group)];
  const rows = findRows(group, columns);
  drawMenus(group);
  drawFilters(group, rows);
  drawConfusion(group);
  drawPage(rows.filter(({ shown }) => FILTERS.get(state.filter).accepts(shown)), columns);
}

// Applies a choice of the reader's, starting again from the first page. Back undoes it, unless `asNewEntry` is false.
function changeState(changes, { asNewEntry = true } = {}) {
  state = { ...state, page: "1", open: "", ...changes };
  saveAddress("cases", { asNewEntry });
  drawList();
}

function turnPage({ currentTarget: button }) {
  if (button.getAttribute("aria-disabled") === "true") return;
  changeState({ page: button.value });
  moveTo(byId("controls"));
}

function listenToControls() {
  const onChange = (id, changesFor) => byId(id).addEventListener("change", ({ target }) => changeState(changesFor(target.value)));
  onChange("task", (task) => ({ ...DEFAULT_STATE, task }));
  onChange("arm", (arm) => ({ arm, ...NO_CELL }));
  onChange("sort", (sort) => ({ sort }));
  onChange("against", (against) => ({ against }));
  for (const filter of FILTERS.keys()) {
    const button = element("button", { type: "button", value: filter });
    button.addEventListener("click", () => changeState({ filter }));
    byId("filters").append(button);
  }
  // A whole search is one step for Back, however many letters it has.
  byId("search").addEventListener("input", ({ target }) => changeState({ q: target.value }, { asNewEntry: state.q === "" }));
  byId("clear-cell").addEventListener("click", () => {
    changeState(NO_CELL);
    byId("filters").querySelector("[aria-pressed=true]").focus(); // the button that had the focus is now hidden
  });
  for (const id of ["previous", "next"]) byId(id).addEventListener("click", turnPage);
  narrowScreen.addEventListener("change", () => drawConfusion(chosenGroup()));
}

if (byId("cases")) {
  groups.forEach(prepareGroup);
  byId("left-out").textContent = data.leftOut;
  listenToControls();
}
followAddresses(drawList);
