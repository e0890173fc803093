// What the run spent, by role.

import { get, runPath } from "./api.js";
import { disclosure, h, quiet, table } from "./dom.js";
import { cost, number, plural } from "./words.js";

// Cost comes first, because a phone shows only the first columns.
const HEADINGS = ["Cost", "Calls", "Tokens in", "Cached", "Tokens out"];
const COUNTS = ["calls", "input_tokens", "cached_tokens", "output_tokens"];
const REMARKS = {
  abandoned: "broke off. The table counts the most that each could have cost.",
  pending: "had no answer yet. The budget counts that, and the table does not.",
};

const cells = (usage) => [cost(usage), ...COUNTS.map((key) => number(usage[key]))];

const tokens = (usage) => usage.input_tokens + usage.output_tokens;

function total(parts) {
  const sum = (key) => parts.reduce((before, { usage }) => before + usage[key], 0);
  const priced = parts.every(({ usage }) => usage.cost_usd !== null);
  return {
    ...Object.fromEntries(COUNTS.map((key) => [key, sum(key)])),
    cost_usd: priced ? sum("cost_usd") : null,
  };
}

export async function spend(run) {
  const spent = await get(runPath(run.id, "/spend"));
  const parts = spent.filter((part) => part.state !== "pending");
  const remarks = Object.entries(REMARKS).map(([state, remark]) => {
    const { calls } = total(spent.filter((part) => part.state === state));
    return calls > 0 && quiet(`${plural(calls, "call")} ${remark}`);
  });
  if (!parts.length) return spent.length ? remarks : quiet("No model has been called.");
  const all = total(parts);
  const roles = [...Map.groupBy(parts, (part) => part.role)].map(([role, own]) => {
    const usage = total(own);
    return [
      role,
      ...cells(usage),
      h("progress", { value: tokens(usage), max: tokens(all), "aria-label": "Share of tokens" }),
    ];
  });
  const byTask = () =>
    table(
      ["Role", "Task", ...HEADINGS, "Model"],
      parts.map((part) => [part.role, part.task, ...cells(part.usage), part.model]),
    );
  return [
    h(
      "div",
      { class: "card" },
      table(["Role", ...HEADINGS, "Share of tokens"], [...roles, [h("strong", {}, "All"), ...cells(all), ""]]),
    ),
    remarks,
    disclosure("By task and model", byTask),
  ];
}
