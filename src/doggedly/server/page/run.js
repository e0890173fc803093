// One run: its parts, kept up to date from its events.

import { actions } from "./actions.js";
import { get, runPath } from "./api.js";
import { badge, fill, h } from "./dom.js";
import { graphView } from "./graph.js";
import { follow, repeat } from "./live.js";
import { questionList } from "./questions.js";
import { result } from "./result.js";
import { spend } from "./spend.js";
import { tabs } from "./tabs.js";
import { taskList } from "./tasks.js";
import { timeline } from "./timeline.js";
import { ENDED, age, duration, spent, title } from "./words.js";

const proof = (level) => badge(level, level === "none" ? "no proof" : level);

function summary(run) {
  const facts = [run.agent, run.id, age(run.created), duration(run.seconds), spent(run.usage)];
  const why =
    run.reason && !run.approvals.length && h("p", { class: "reason", "data-tone": run.status }, run.reason);
  return [h("p", { class: "facts" }, facts.join(" · ")), why];
}

export async function runView(id, signal) {
  let [run, offered] = await Promise.all([get(runPath(id)), get("agents")]);
  const agent = offered.agents.find((each) => each.reference === run.agent);
  const graph = graphView(
    agent && (await get(`agents/${encodeURIComponent(agent.name)}/graph`).catch(() => null)),
  );
  const changed = () => [refreshNow(), followNow()];
  const [status, facts, buttons] = [h("span", { role: "status" }), h("div"), h("div", { class: "buttons" })];
  const [log, tasks, questions] = [timeline(id), taskList(), questionList(id, changed)];
  const panels = tabs({
    Result: () => result(run, agent, changed),
    Timeline: () => log.element,
    Spend: () => spend(run),
  });
  let shown = {};
  let news = true;

  function show() {
    fill(facts, summary(run));
    questions.show(run.approvals);
    const outcome = JSON.stringify([run.status, run.output]);
    const asks = run.approvals.length > 0;
    if (outcome !== shown.outcome || asks !== shown.asks) {
      fill(status, badge(run.status), typeof run.output.proof === "string" && [" ", proof(run.output.proof)]);
      fill(buttons, actions(run, offered.models, changed));
    }
    if (ENDED.includes(run.status) && !ENDED.includes(shown.status)) panels.suggest("Result");
    else if (!shown.status) panels.suggest("Timeline");
    if (outcome !== shown.outcome) panels.renew("Result");
    if (run.usage.calls !== shown.calls) panels.renew("Spend");
    shown = { status: run.status, calls: run.usage.calls, outcome, asks };
  }

  async function refresh() {
    // A run at rest changes only with an event; one at work also moves between them, or dies.
    if (!news && !["queued", "running"].includes(run.status)) return;
    news = false;
    try {
      run = await get(runPath(id));
      show();
      graph.show(await get(runPath(id, "/position")), run.status);
    } catch {
      news = true;
    }
  }

  function onEvents(events) {
    log.add(events);
    tasks.add(events);
    news = true;
    if (events.some((event) => event.kind === "status")) refreshNow();
    if (!ENDED.includes(run.status) && events.some((event) => event.data.state === "done"))
      panels.renew("Result");
  }

  show();
  const hurry = repeat(refresh, 700, signal);
  const followNow = follow(id, onEvents, signal);
  function refreshNow() {
    news = true;
    hurry();
  }
  return [
    h(
      "div",
      { class: "heading" },
      h("div", { class: "named" }, status, h("h1", { tabindex: -1 }, title(run))),
      buttons,
    ),
    facts,
    questions.element,
    h("div", { class: "columns" }, panels.element, h("aside", {}, tasks.element, graph.element)),
  ];
}
