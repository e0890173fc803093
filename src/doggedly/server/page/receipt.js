// The receipt's plain lines, set as text: a leading label in bold, and list items indented.

import { h } from "./dom.js";

function line(text) {
  const [, item] = text.match(/^\s*- (.*)/s) ?? [];
  if (item) return h("p", { class: "item" }, item);
  if (text.startsWith("    ") || text.startsWith("  |")) return h("p", { class: "command" }, text.trim());
  const [, label, rest] = text.match(/^((?:\d+\. \S+|[A-Z][a-z ]{1,18}):)( .*)/s) ?? [];
  return h("p", {}, label ? [h("strong", {}, label), rest] : text);
}

export const receipt = (text) => h("section", { class: "card padded receipt" }, text.split("\n").map(line));
