// The list of cases: search, filters and pages. Only one page is in the document at a time.

const PAGE_SIZE = 25;
const FILTERS = {
  All: () => true,
  Won: (played) => played.outcome === "won",
  Lost: (played) => played.outcome === "lost",
  Errored: (played) => played.outcome === "errored",
  "Newly lost": (played) => played.outcome === "lost" && played.newly.length > 0,
  "Newly won": (played) => played.outcome === "won" && played.newly.length > 0,
};

const byId = (id) => document.getElementById(id);
const number = (count) => count.toLocaleString("en");
const { arms, cases } = JSON.parse(byId("data").textContent);
const showRepeat = cases.some((played) => played.repeat > 0);
const view = { filter: "All", matching: [], start: 0 };

function searchText(played) {
  const { id, arm, error, slices, misses, detail } = played;
  played.text ??= leaves([id, arms[arm], error, slices, Object.keys(misses), detail]).join("\n").toLowerCase();
  return played.text;
}

function search() {
  const query = byId("search").value.trim().toLowerCase();
  const terms = query.split(/\s+/).filter(Boolean);
  const arm = byId("arm").value;
  const found = cases.filter(
    (played) => (!arm || played.arm === Number(arm)) && terms.every((term) => searchText(played).includes(term)),
  );
  // An id such as 3 is in nearly every game's feedback, so the case that it names comes first.
  const isNamed = (played) => played.id.toLowerCase() === query;
  return [...found.filter(isNamed), ...found.filter((played) => !isNamed(played))];
}

function refresh() {
  const found = search();
  for (const button of byId("filters").children) {
    button.setAttribute("aria-pressed", button.value === view.filter);
    button.lastChild.textContent = number(found.filter(FILTERS[button.value]).length);
  }
  view.matching = found.filter(FILTERS[view.filter]);
  showPage(0);
}

function showPage(start) {
  const total = view.matching.length;
  const end = Math.min(start + PAGE_SIZE, total);
  const row = (played) => caseElement(played, { arm: arms.length > 1 && arms[played.arm], showRepeat });
  view.start = start;
  byId("list").replaceChildren(...view.matching.slice(start, end).map(row));
  byId("count").textContent = total ? `${number(start + 1)} to ${number(end)} of ${number(total)}` : "No case matches.";
  // Not `disabled`, which would drop the keyboard's focus on the last page.
  byId("previous").setAttribute("aria-disabled", start === 0);
  byId("next").setAttribute("aria-disabled", end === total);
  byId("previous").hidden = byId("next").hidden = total <= PAGE_SIZE;
}

function turnPage(step) {
  const start = view.start + step * PAGE_SIZE;
  if (start >= 0 && start < view.matching.length) showPage(start);
}

function filterButton(name) {
  const button = element("button", { type: "button", value: name }, `${name} `, element("span", {}));
  button.addEventListener("click", () => {
    view.filter = name;
    refresh();
  });
  return button;
}

byId("filters").append(...Object.keys(FILTERS).filter((name) => cases.some(FILTERS[name])).map(filterButton));
byId("arm").append(...arms.map((label, index) => new Option(label, index)));
byId("arm").hidden = arms.length < 2;
byId("arm").addEventListener("change", refresh);
byId("search").addEventListener("input", refresh);
byId("previous").addEventListener("click", () => turnPage(-1));
byId("next").addEventListener("click", () => turnPage(1));
refresh();
