// Helpers for every page. They are the only way in which text from a run reaches the document.

const SIGNS = { success: "✓", failure: "✕", error: "!", right: "✓", wrong: "✕", invalid: "!" };

const byId = (id) => document.getElementById(id);
const formatCount = (count) => count.toLocaleString("en");
const capitalize = (text) => text.charAt(0).toUpperCase() + text.slice(1);

// The JSON that page.py wrote into the page.
const data = JSON.parse(byId("data").textContent);

// Makes an element. Attributes that are undefined and children that are falsy are skipped, and lists are flattened.
// A string becomes a text node, so nothing that a model wrote is ever read as markup.
function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) if (value !== undefined) made.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child) made.append(child);
  return made;
}

// Gives a <details> its content when it is first opened, which keeps a large page quick.
function fillWhenOpened(details, makeContent) {
  const fill = () => details.children.length === 1 && details.append(makeContent());
  if (details.open) fill();
  details.addEventListener("toggle", fill);
  return details;
}

// Makes a <details> that is filled when it is first opened.
function foldElement(attributes, summary, makeContent) {
  return fillWhenOpened(element("details", attributes, element("summary", {}, summary)), makeContent);
}

// Makes a label such as "✓ right". `words` has the task's word for each outcome.
function outcomeBadge(outcome, words) {
  return element("span", { class: `badge ${outcome}` }, `${SIGNS[outcome]} ${words[outcome]}`);
}
