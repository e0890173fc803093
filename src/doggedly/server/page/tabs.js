// Tabs that arrow keys move between. A panel is made when it is shown, and kept until it is renewed.

import * as address from "./address.js";
import { fill, h, problem } from "./dom.js";

const MOVES = { ArrowRight: 1, ArrowLeft: -1 };

export function tabs(makers) {
  const names = Object.keys(makers);
  const made = new Map();
  const panel = h("div", { role: "tabpanel", id: "panel" });
  let current = null;
  let chosen = names.includes(address.chosen().get("tab"));

  async function open(name) {
    current = name;
    panel.setAttribute("aria-label", name);
    for (const button of buttons) {
      button.setAttribute("aria-selected", button.textContent === name);
      button.tabIndex = button.textContent === name ? 0 : -1;
    }
    if (!made.has(name)) made.set(name, Promise.resolve().then(makers[name]));
    const making = made.get(name);
    try {
      const content = await making;
      if (current === name && made.get(name) === making) fill(panel, content);
    } catch (error) {
      made.delete(name);
      if (current === name) fill(panel, problem(error));
    }
  }

  function choose(name) {
    chosen = true;
    address.choose([["tab", name]]);
    buttons[names.indexOf(name)].focus();
    open(name);
  }

  function onkeydown(event) {
    if (event.key in MOVES) choose(names.at((names.indexOf(current) + MOVES[event.key]) % names.length));
  }

  const buttons = names.map((name) =>
    h("button", { role: "tab", "aria-controls": "panel", onclick: () => choose(name) }, name),
  );
  panel.addEventListener("focusin", () => (chosen ||= current === "Timeline"));
  if (chosen) open(address.chosen().get("tab"));
  return {
    element: h("section", {}, h("div", { role: "tablist", onkeydown }, buttons), panel),
    // Opens a tab, unless the person is reading another.
    suggest: (name) => chosen || open(name),
    renew(...stale) {
      for (const name of stale) made.delete(name);
      if (stale.includes(current)) open(current);
    },
  };
}
