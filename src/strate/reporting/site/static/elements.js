// Makes elements. A child that is a string is always text.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== null && value !== undefined && value !== false) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}
const el = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Only for Markdown that strate rendered, in which any HTML was escaped.
const prose = (html) => html && Object.assign(el("div", { class: "scrolls" }), { innerHTML: html });
// A template's content is never shown, and loads nothing.
const firstBlockOf = (html) => Object.assign(el("template"), { innerHTML: html }).content.firstElementChild?.textContent ?? "";

const quiet = (...children) => el("p", { class: "quiet" }, children);
const section = (title, ...children) => el("section", {}, el("h2", {}, title), children);
const legend = (entries) => el("p", { class: "quiet legend" }, entries.map((entry) => el("span", {}, entry)));
const commandBlock = (text) => text && el("pre", { class: "command", tabindex: 0 }, text);
const unbroken = (text) => el("span", { class: "unbroken" }, text);
const joined = (items) => items.flatMap((item, place) => (place ? [", ", item] : [item]));
const number = (value) => (value === null || value === undefined ? "" : value.toLocaleString("en"));
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const moment = (seconds) => `${new Date(seconds * 1000).toISOString().slice(0, 16).replace("T", " ")} UTC`;

// Where an error has a ^ that points into the line above, every character keeps its place.
function message(text) {
  if (!text) return null;
  const isPointing = /^[ \t]*\^+[ \t]*$/m.test(text);
  if (isPointing) return el("p", { class: "message pointing", tabindex: 0 }, text);
  const parts = text.split(/`([^`\n]+)`/).map((part, place) => (place % 2 ? el("code", {}, part) : part));
  return el("p", { class: "message" }, parts);
}

const LOOKS = {
  good: ["success", "pass", "no-op"],
  bad: ["error", "fail", "runtime error", "partial success", "failed", "held back"],
};
const SIGNS = { good: "✓", bad: "✕", doubt: "!" };
const lookOf = (word) => Object.keys(LOOKS).find((look) => LOOKS[look].includes(word)) ?? "doubt";
const badge = (word) => el("span", { class: `badge ${lookOf(word)}` }, `${SIGNS[lookOf(word)]} ${word}`);

// A long list is drawn a part at a time, so that a large project opens at once.
function inParts(holder, items, draw, size) {
  let shown = 0;
  const more = el("button", { type: "button", onclick: add });
  function add() {
    holder.append(...items.slice(shown, (shown += size)).map(draw));
    more.textContent = `Show more (${number(items.length - shown)} left)`;
    more.hidden = shown >= items.length;
  }
  add();
  return more;
}

// `cells` gives a row's cells, or the whole row.
function table(titles, items, cells) {
  const body = el("tbody");
  const row = (made) => (Array.isArray(made) ? el("tr", {}, made.map((cell) => el("td", {}, cell))) : made);
  const more = inParts(body, items, (item) => row(cells(item)), 200);
  const head = el("thead", {}, el("tr", {}, titles.map((title) => el("th", { scope: "col" }, title))));
  return [el("div", { class: "scrolls", tabindex: 0 }, el("table", {}, head, body)), el("p", {}, more)];
}
