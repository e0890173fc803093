// The run's events. One that has more to it opens: a call, a test log, a trace.

import { callDetail } from "./calls.js";
import { get, runPath } from "./api.js";
import { badge, disclosure, fill, h, pre, problem } from "./dom.js";
import { clock, json, plural } from "./words.js";

const PAGE = 500;
const SHORT = 200;
const MOST_FAILURES = 100;

async function testLog(id, event) {
  const report = await get(runPath(id, `/tests/${event.id}`));
  const results = Object.entries(report.results);
  const counts = [...Map.groupBy(results, ([, result]) => result.status)].map(
    ([status, each]) => `${each.length} ${status}`,
  );
  const failures = results.filter(([, result]) => result.status === "failed").slice(0, MOST_FAILURES);
  return [
    h("p", { class: "facts" }, [...counts, `exit code ${report.exit_code}`].join(" · ")),
    report.problem && problem(new Error(report.problem)),
    failures.map(([name, result]) =>
      disclosure([badge("failed"), " ", h("code", {}, name)], () => pre(result.message ?? "")),
    ),
    h("h3", {}, "Log"),
    pre(report.output),
  ];
}

function detail(id, event, headline) {
  if (event.kind === "call" && event.data.checkpoint) return () => callDetail(id, event);
  if (event.kind === "tests" && event.data.log) return () => testLog(id, event);
  const more = event.data.trace ?? event.data.text ?? (headline !== event.message && event.message);
  return more && (() => pre(typeof more === "string" ? more : json(more)));
}

function row(id, event) {
  const first = event.message.split("\n")[0].slice(0, SHORT);
  const line = [
    h("time", {}, clock(event.time)),
    h("span", { class: "kind" }, event.kind),
    h(
      "span",
      { class: "said" },
      event.task && h("span", { class: "task" }, event.task),
      first,
      first !== event.message && " …",
    ),
  ];
  const load = detail(id, event, first);
  return h(
    "li",
    { "data-kind": event.kind },
    load ? disclosure(line, load) : h("div", { class: "line" }, line),
  );
}

// A batch has many thousands of events, so only the last are drawn until a person asks for more.
export function timeline(id) {
  const all = [];
  const list = h("ol", { class: "timeline card" });
  const earlier = h("button", { hidden: true, onclick: () => draw((room += PAGE)) });
  let [room, from, to] = [PAGE, 0, 0];

  function draw() {
    const wanted = Math.max(all.length - room, 0);
    for (; from < Math.min(wanted, to) && !list.firstChild.querySelector("[open]"); from++)
      list.firstChild.remove();
    if (from === to && wanted > to) from = to = wanted;
    for (; from > wanted; from--) list.prepend(row(id, all[from - 1]));
    for (; to < all.length; to++) list.append(row(id, all[to]));
    fill(earlier, `Show earlier (${plural(from, "event")})`).hidden = !from;
  }

  function add(events) {
    for (const event of events) all.push(event);
    draw();
  }
  return { element: h("div", {}, earlier, list), add };
}
