// The runs, with the queue of those that need a person first.

import { choose, chosen } from "./address.js";
import { get } from "./api.js";
import { fill, h, quiet } from "./dom.js";
import { repeat } from "./live.js";
import { standing } from "./standing.js";
import { age, plural, runLink, title } from "./words.js";

const STATUSES = ["queued", "running", "waiting", "interrupted", "succeeded", "failed", "cancelled"];
const QUEUE = "needs-person";

const page = (query) => get(`runs?${new URLSearchParams({ brief: true, ...query })}`);

export const queue = (query) => page({ needs_person: true, ...query });

function why({ status, reason, approvals: [question], handed_over: [ticket, ...others] }) {
  if (question) return question.kind === "budget" ? "Its budget is spent." : question.question;
  if (others.length) return `${plural(others.length + 1, "row")} for staff. The first: ${ticket.reason}`;
  return ticket?.reason ?? (status !== "succeeded" && reason);
}

function row(run) {
  const facts = [run.agent, run.id, plural(run.usage.calls, "call"), age(run.created)];
  return h(
    "li",
    {},
    h(
      "a",
      { href: runLink(run.id) },
      h("span", { class: "badges" }, standing(run)),
      h("span", { class: "what" }, h("strong", {}, title(run)), why(run) && h("span", {}, why(run))),
      h("span", { class: "facts" }, facts.join(" · ")),
    ),
  );
}

const rows = (runs) => h("ul", { class: "runs card" }, runs.map(row));

async function load(status, before) {
  const top = !status && !before;
  const from = before ? { before } : {};
  const [found, needy] = await Promise.all([
    status === QUEUE ? queue(from) : page({ ...(status && { status }), ...from }),
    top ? queue() : { runs: [] },
  ]);
  const rest = found.runs.filter((run) => !needy.runs.some((each) => each.id === run.id));
  return { first: needy.runs, more: needy.next, rest, next: found.next, top, status };
}

function sections({ first, more, rest, top, status }) {
  if (!first.length && !rest.length) {
    const start = h("a", { class: "button primary", href: "#/new" }, "Start the first one");
    const none = status === QUEUE ? "Nothing needs a person." : "No run matches.";
    return h("div", { class: "card empty" }, quiet(top ? "There are no runs yet." : none), top && start);
  }
  const heading = `Needs a person (${first.length}${more ? "+" : ""})`;
  return [
    first.length > 0 && h("section", { class: "needy" }, h("h2", {}, heading), rows(first)),
    more && h("a", { href: `#/?status=${QUEUE}` }, "See all that need a person"),
    rest.length > 0 && h("section", {}, first.length > 0 && h("h2", {}, "The rest"), rows(rest)),
  ];
}

export async function runList(signal) {
  const body = h("div");
  const trail = chosen().getAll("before");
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
    [previous.hidden, further.hidden] = [!trail.length, !next];
  }

  const after = (change) => () => {
    change();
    choose([["status", filter.value], ...trail.map((id) => ["before", id])]);
    hurry();
  };
  const options = [["", "Any status"], [QUEUE, "Needs a person"], ...STATUSES.map((each) => [each, each])];
  const filter = h(
    "select",
    { "aria-label": "Status", onchange: after(() => trail.splice(0)) },
    options.map(([value, text]) => h("option", { value, selected: value === chosen().get("status") }, text)),
  );
  const previous = h("button", { onclick: after(() => trail.pop()) }, "Previous");
  const further = h("button", { onclick: after(() => trail.at(-1) === next || trail.push(next)) }, "Next");
  await refresh();
  const hurry = repeat(refresh, 2500, signal);
  const heading = h("div", { class: "heading" }, h("h1", { tabindex: -1 }, "Runs"), filter);
  return [heading, body, h("div", { class: "buttons" }, previous, further)];
}
