// Numbers, times and runs in words.

export const ENDED = ["succeeded", "failed", "cancelled"];

const MAIN_TEXT = ["goal", "task", "question", "ticket", "brief", "batch"];

export const number = (value) => value.toLocaleString("en");

export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const json = (value) => JSON.stringify(value, null, 2);

export const clock = (time) => new Date(time * 1000).toLocaleTimeString([], { hourCycle: "h23" });

export const cost = (usage) => (usage.cost_usd === null ? "price unknown" : `$${usage.cost_usd.toFixed(4)}`);

export function spent(usage) {
  if (!usage.calls) return "no model calls";
  return `${plural(usage.calls, "call")} · ${plural(usage.input_tokens + usage.output_tokens, "token")} · ${cost(usage)}`;
}

export function duration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export function age(time) {
  const seconds = Date.now() / 1000 - time;
  if (seconds < 60) return "just now";
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ago`;
  return seconds < 86400 ? `${Math.floor(seconds / 3600)} h ago` : new Date(time * 1000).toLocaleDateString();
}

export function title(run) {
  const texts = [...MAIN_TEXT.map((key) => run.input[key]), ...Object.values(run.input)];
  const line = (texts.find((text) => typeof text === "string" && text.trim()) ?? run.id)
    .trim()
    .split("\n")[0];
  return line.length > 160 ? `${line.slice(0, 159)}…` : line;
}

export const label = (key) => key[0].toUpperCase() + key.slice(1).replaceAll("_", " ");

export const place = (step) =>
  [...step.path, [...new Set(step.nodes)].join(", ")].filter(Boolean).join(" › ");

export const runLink = (id) => `#/runs/${encodeURIComponent(id)}`;
