// A list of cards that each ask something of a person, and stay put until that is done.

import { h } from "./dom.js";

const SETTLE_MILLISECONDS = 700;

export function cards(keyOf, make) {
  const element = h("div");
  const shown = new Map();
  let timer;

  // When a card goes, another takes its place under the pointer. A double click must not answer it too.
  function settle() {
    clearTimeout(timer);
    element.classList.add("settling");
    timer = setTimeout(() => element.classList.remove("settling"), SETTLE_MILLISECONDS);
  }

  function show(items) {
    const wanted = new Set(items.map(keyOf));
    const gone = [...shown].filter(([key]) => !wanted.has(key));
    const hadFocus = gone.some(([, card]) => card.contains(document.activeElement));
    for (const [key, card] of gone) {
      shown.delete(key);
      card.remove();
    }
    for (const item of items)
      if (!shown.has(keyOf(item))) shown.set(keyOf(item), element.appendChild(make(item)));
    if (gone.length) settle();
    if (hadFocus) {
      const next = [".question h2", ".next", "h1"].map((each) => document.querySelector(each)).find(Boolean);
      next.focus({ preventScroll: next.matches("h1") });
    }
  }
  return { element, show };
}
