// The runs, with those that need a person first.

import { get } from "./api.js";
import { badge, fill, h, quiet } from "./dom.js";
import { repeat } from "./live.js";
import { age, plural, runLink, title } from "./words.js";

const NEEDY = ["waiting", "interrupted"];
const STATUSES = ["queued", "running", ...NEEDY, "succeeded", "failed", "cancelled"];

const page = (query) => get(`runs?${new URLSearchParams({ brief: true, ...query })}`);

function row(run) {
  const why = run.status !== "succeeded" && (run.approvals[0]?.question ?? run.reason);
  const facts = [run.agent, run.id, plural(run.usage.calls, "call"), age(run.created)];
  return h(
    "li",
    {},
    h(
      "a",
      { href: runLink(run.id) },
      badge(run.status),
      h("span", { class: "what" }, h("strong", {}, title(run)), why && h("span", {}, why)),
      h("span", { class: "facts" }, facts.join(" · ")),
    ),
  );
}

const rows = (runs) => h("ul", { class: "runs card" }, runs.map(row));

async function load(status, before) {
  const top = !status && !before;
  const [found, ...needy] = await Promise.all([
    page({ ...(status && { status }), ...(before && { before }) }),
    ...(top ? NEEDY.map((each) => page({ status: each, limit: 25 })) : []),
  ]);
  const first = needy.flatMap((each) => each.runs);
  const rest = found.runs.filter((run) => !first.some((each) => each.id === run.id));
  return { first, more: needy.some((each) => each.next), rest, next: found.next, top };
}

function sections({ first, more, rest, top }) {
  if (!first.length && !rest.length) {
    const start = h("a", { class: "button primary", href: "#/new" }, "Start the first one");
    return h(
      "div",
      { class: "card empty" },
      quiet(top ? "There are no runs yet." : "No run matches."),
      top && start,
    );
  }
  return [
    first.length > 0 && h("section", { class: "needy" }, h("h2", {}, "Needs a person"), rows(first)),
    more && quiet("More need a person. Choose a status above to see them all."),
    rest.length > 0 && h("section", {}, first.length > 0 && h("h2", {}, "The rest"), rows(rest)),
  ];
}

export async function runList(signal) {
  const body = h("div");
  const trail = [];
  let shown = "";
  let next = null;
  let latest = 0;

  async function refresh() {
    const turn = ++latest;
    const found = await load(filter.value, trail.at(-1));
    const now = JSON.stringify([found, Math.floor(Date.now() / 60000)]);
    if (turn !== latest || now === shown) return;
    [shown, next] = [now, found.next];
    const focused = body.contains(document.activeElement) && document.activeElement.hash;
    fill(body, sections(found));
    [...body.querySelectorAll("a")].find((link) => link.hash === focused)?.focus({ preventScroll: true });
    [newer.hidden, older.hidden] = [!trail.length, !next];
  }

  const after = (change) => () => {
    change();
    hurry();
  };
  const filter = h(
    "select",
    { "aria-label": "Status", onchange: after(() => trail.splice(0)) },
    h("option", { value: "" }, "Any status"),
    STATUSES.map((status) => h("option", {}, status)),
  );
  const newer = h("button", { onclick: after(() => trail.pop()) }, "Newer");
  const older = h("button", { onclick: after(() => trail.at(-1) === next || trail.push(next)) }, "Older");
  await refresh();
  const hurry = repeat(refresh, 2500, signal);
  const heading = h("div", { class: "heading" }, h("h1", { tabindex: -1 }, "Runs"), filter);
  return [heading, body, h("div", { class: "buttons" }, newer, older)];
}
