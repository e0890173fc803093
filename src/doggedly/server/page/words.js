// Numbers, times and runs in words.

export const ENDED = ["succeeded", "failed", "cancelled"];

const MAIN_TEXT = ["goal", "task", "question", "subject", "ticket", "brief"];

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
  const { rev, uncommitted, repo, batch } = run.input;
  if (typeof batch === "string") return batch.split("/").at(-1);
  if (rev && repo) return `${uncommitted ? "Uncommitted work" : rev} in ${repo.split("/").at(-1)}`;
  const texts = [...MAIN_TEXT.map((key) => run.input[key]), ...Object.values(run.input)];
  const text = texts.find((each) => typeof each === "string" && each.trim()) ?? run.id;
  const line = text.trim().slice(0, 1000).replace(/\s+/g, " ");
  return line.length > 160 ? `${line.slice(0, 159)}…` : line;
}

export const label = (key) => key.charAt(0).toUpperCase() + key.slice(1).replaceAll("_", " ");

export const lines = (text) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

// The server's errors name keys and flags. Where a form has a field for one, this names the field.
export function inPageWords(message, labels) {
  function named(whole, key) {
    const name = label(key.replaceAll("-", "_"));
    const found = labels.find((each) => [name, `${name}s`].includes(each));
    return found ? `“${found}”` : whole;
  }
  return message
    .replace(/^The input of `[^`]*`: (.)/, (_, first) => first.toUpperCase())
    .replace(/(?:,| or) --([a-z-]+) [A-Z]+\b/g, (whole, key) => (named("", key) ? whole : ""))
    .replace(/--([a-z-]+)(?: [A-Z]+\b)?/g, named)
    .replace(/`(\w+)`/g, named)
    .replace(/ See `doggedly [^`]*`\./, "");
}

export const place = (step) =>
  [...step.path, [...new Set(step.nodes)].join(", ")].filter(Boolean).join(" › ");

export const runLink = (id) => `#/runs/${encodeURIComponent(id)}`;
