// The page's address, which holds the state of the list of cases, as in "#cases?filter=failure&open=12".
// That is how a link to a case can be shared, and how Back and Reload return to what was on show.

const DEFAULT_STATE = {
  task: "0", // the index of the group of tasks
  arm: "", // the index of the only arm to show
  filter: "all",
  q: "", // the search
  sort: "",
  against: "", // the only comparison whose changed cases count
  expected: "", // these two are the chosen cell of the confusion matrix
  predicted: "",
  page: "1",
  open: "", // the ids of the open examples, one on each line
};

// A notebook's frame has no address of its own, and a link in it would load the notebook's.
const hasAddress = location.protocol !== "about:";

let state = DEFAULT_STATE;

// Splits a fragment such as "#cases?page=2" into the section's id and the list's state.
function parseAddress(fragment) {
  const [, section = "", query] = fragment.match(/^#([^?]*)\??(.*)/s) ?? [];
  const given = new URLSearchParams(query);
  const entries = Object.entries(DEFAULT_STATE).map(([name, byDefault]) => [name, given.get(name) ?? byDefault]);
  return { section, hasState: given.size > 0, state: Object.fromEntries(entries) };
}

// Writes the state into the address. With `asNewEntry`, Back returns to the address as it was before.
function saveAddress(section, { asNewEntry }) {
  if (!hasAddress) return;
  const query = new URLSearchParams(Object.entries(state).filter(([name, value]) => value !== DEFAULT_STATE[name]));
  const fragment = query.size ? `#${section}?${query}` : `#${section}`;
  if (asNewEntry && fragment !== location.hash) history.pushState({ isVisited: true }, "", fragment);
  else history.replaceState({ isVisited: true }, "", fragment);
}

// Scrolls to an element and takes the keyboard's focus along, so that Tab goes on from there.
function moveTo(target) {
  if (!target) return;
  if (target.tabIndex < 0) target.tabIndex = -1;
  target.focus({ preventScroll: true });
  target.scrollIntoView();
}

// Makes links within the page, Back and Forward work. `draw` draws the list from the state.
function followAddresses(draw) {
  const restore = ({ isVisited }) => {
    const address = parseAddress(location.hash);
    // Drawing again would close whatever the reader has unfolded, so it is done only if the state differs.
    if (JSON.stringify(address.state) !== JSON.stringify(state)) {
      state = address.state;
      draw();
    }
    // After Back or Forward, the browser itself returns to the place where the reader was.
    if (isVisited) return;
    const openExample = address.section === "cases" && document.querySelector(".case[open] > summary");
    moveTo(openExample || byId(address.section));
    if (hasAddress) history.replaceState({ isVisited: true }, "");
  };

  for (const link of document.querySelectorAll('a[href^="#"]')) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      const address = parseAddress(link.getAttribute("href"));
      if (address.hasState) state = address.state;
      saveAddress(address.section, { asNewEntry: true });
      if (address.hasState) draw();
      moveTo(byId(address.section));
    });
  }
  addEventListener("popstate", (event) => restore({ isVisited: event.state?.isVisited }));
  draw();
  restore({ isVisited: false });
}
