// A tool's call, which opens to what it returned.

import { disclosure, h, pre } from "./dom.js";
import { parseExactly } from "./session.js";
import { label } from "./words.js";

// Staff read a record more easily as lines than as JSON.
function readable(text) {
  try {
    const record = parseExactly(text);
    if (record.constructor !== Object) return text;
    const shown = (value) => (typeof value === "string" ? value : JSON.stringify(value));
    return Object.entries(record)
      .map(([key, value]) => `${label(key)}: ${shown(value)}`)
      .join("\n");
  } catch {
    return text;
  }
}

export function toolCall({ message, data }, open) {
  const mark = h("span", { "data-tone": data.ok ? "draft" : "failed" }, data.ok ? "Tool" : "Error");
  return disclosure([mark, " ", h("code", {}, message)], () => pre(readable(data.text ?? message)), {
    class: "tool",
    open,
  });
}
