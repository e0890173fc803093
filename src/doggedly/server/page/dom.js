// Every element is made here. Children that are strings become text nodes, so no text can become markup.

import { parseExactly } from "./session.js";
import { inPageWords } from "./words.js";

function dress(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return fill(element, children);
}

export const h = (tag, attributes = {}, ...children) =>
  dress(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  dress(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function fill(element, ...children) {
  const kept = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) if (child || child === 0) kept.append(child);
  element.replaceChildren(kept);
  return element;
}

export const badge = (tone, text = tone) => h("span", { class: "badge", "data-tone": tone }, text);

// Focusable, so that a keyboard can scroll it.
export const pre = (text) => h("pre", { tabindex: 0 }, text);

export const problem = (error) => h("p", { class: "problem", role: "alert" }, error?.message);

export const quiet = (text) => h("p", { class: "quiet" }, text);

export const field = (label, control, hint) =>
  h("label", { class: "field" }, h("span", {}, label), control, hint && h("small", {}, hint));

export function table(headings, rows) {
  const head = h(
    "tr",
    {},
    headings.map((text) => h("th", { scope: "col" }, text)),
  );
  const body = rows.map((cells) =>
    h(
      "tr",
      {},
      cells.map((cell) => h("td", {}, cell)),
    ),
  );
  return h(
    "div",
    { class: "scrolls", tabindex: 0 },
    h("table", {}, h("thead", {}, head), h("tbody", {}, body)),
  );
}

// Its content is made when it is first opened, and again if that failed.
export function disclosure(summary, load, attributes = {}) {
  const content = h("div", { class: "disclosed" });
  let loaded = false;
  async function ontoggle(event) {
    if (!event.target.open || loaded) return;
    loaded = true;
    try {
      fill(content, await load());
    } catch (error) {
      loaded = false;
      fill(content, problem(error));
    }
  }
  return h("details", { ...attributes, ontoggle }, h("summary", {}, summary), content);
}

// A browser cannot point at a field inside a closed section, and would then do nothing at all.
function reveal({ target }) {
  for (let part = target; (part = part.parentElement?.closest("details"));) part.open = true;
}

// Sends once at a time, and shows a refusal in place, keeping what was typed.
export function form(send, ...children) {
  const trouble = problem();
  async function onsubmit(event) {
    event.preventDefault();
    if (element.ariaBusy === "true") return;
    element.ariaBusy = "true";
    trouble.textContent = "";
    try {
      await send(event.submitter?.value);
      element.dispatchEvent(new Event("sent"));
    } catch (error) {
      trouble.textContent = inPageWords(
        error.message,
        [...element.querySelectorAll(".field > span")].map((each) => each.textContent),
      );
    } finally {
      element.ariaBusy = "false";
    }
  }
  const element = h("form", { onsubmit }, children, trouble);
  element.addEventListener("invalid", reveal, { capture: true });
  return element;
}

export function parseJson(text, what) {
  try {
    return parseExactly(text);
  } catch (error) {
    throw new Error(`${what} is not valid JSON: ${error.message}`);
  }
}
