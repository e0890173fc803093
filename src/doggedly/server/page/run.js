// One run: its parts, kept up to date from its events.

import { actions } from "./actions.js";
import { get, runPath } from "./api.js";
import { conversation, talks } from "./conversation.js";
import { fill, h } from "./dom.js";
import { graphView } from "./graph.js";
import { follow, loggedSoFar, repeat } from "./live.js";
import { questionList } from "./questions.js";
import { replyBox } from "./reply.js";
import { result } from "./result.js";
import { spend } from "./spend.js";
import { handoverList, nextInQueue } from "./staff.js";
import { standing } from "./standing.js";
import { tabs } from "./tabs.js";
import { taskList } from "./tasks.js";
import { timeline } from "./timeline.js";
import { ENDED, age, duration, runLink, spent, title } from "./words.js";

function summary(run, { parent, step, hint }) {
  const facts = [run.agent, run.id, age(run.created), duration(run.seconds), spent(run.usage)];
  const origin = () => ["Forked from ", h("a", { href: runLink(parent) }, parent), ` at step ${step}`];
  return [
    h("p", { class: "facts" }, facts.join(" · ")),
    parent && h("p", { class: "facts" }, origin(), hint && `, with the hint: ${hint}`),
    run.reason && !run.approvals.length && h("p", { class: "reason", "data-tone": run.status }, run.reason),
  ];
}

export async function runView(id, signal) {
  let [run, offered, background] = await Promise.all([
    get(runPath(id)),
    get("agents"),
    get(runPath(id, "/background")),
  ]);
  const agent = offered.agents.find((each) => each.reference === run.agent);
  const graph = graphView(
    agent && (await get(`agents/${encodeURIComponent(agent.name)}/graph`).catch(() => null)),
  );
  const events = [];
  const changed = () => [refreshNow(), followNow()];
  const [status, facts, next] = [h("span", { class: "badges", role: "status" }), h("div"), h("div")];
  const buttons = h("div", { class: "buttons" });
  const talk = talks(run, agent) && conversation(agent, events);
  const [log, tasks, replies] = [timeline(id), taskList(), replyBox(agent, changed)];
  const [questions, handovers] = [
    questionList(() => ({ id, changed, background, events })),
    handoverList(id, changed),
  ];
  const panels = tabs({
    Result: () => result(run, agent),
    Timeline: () => log.element,
    Spend: () => spend(run),
  });
  let shown = {};
  let news = true;

  function show() {
    const outcome = JSON.stringify([run.status, run.output, run.handed_over[0], run.approvals.length > 0]);
    const summed = JSON.stringify([run.usage, run.reason, run.seconds, age(run.created), outcome]);
    if (summed !== shown.summed) fill(facts, summary(run, background));
    questions.show(run.approvals);
    handovers.show(run);
    replies.show(run);
    tasks.show(run.status);
    if (outcome !== shown.outcome) {
      fill(status, standing(run));
      fill(buttons, actions(run, offered.models, events, changed));
    }
    if (ENDED.includes(run.status) && !ENDED.includes(shown.status)) panels.suggest("Result");
    else if (!shown.status) panels.suggest(talk ? "Result" : "Timeline");
    if (outcome !== shown.outcome) panels.renew("Result");
    if (run.usage.calls !== shown.calls) panels.renew("Spend");
    shown = { status: run.status, calls: run.usage.calls, outcome, summed };
  }

  async function refresh() {
    // A run at rest changes only with an event; one at work also moves between them, or dies.
    if (!news && !["queued", "running"].includes(run.status)) return;
    news = false;
    try {
      run = await get(runPath(id));
      await prepare();
      show();
      graph.show(await get(runPath(id, "/position")), run.status);
    } catch {
      news = true;
    }
  }

  // A question is shown only together with what it is about.
  async function prepare() {
    if (run.approvals.length) {
      background = await get(runPath(id, "/background"));
      add(await loggedSoFar(id, events.at(-1)?.id ?? 0));
    }
    if (talk) await talk.show(run);
  }

  function add(arrived) {
    const fresh = arrived.filter((event) => event.id > (events.at(-1)?.id ?? 0));
    for (const event of fresh) events.push(event);
    log.add(fresh);
    tasks.add(fresh);
    return fresh;
  }

  function onEvents(arrived) {
    const fresh = add(arrived);
    news = true;
    if (fresh.some((event) => event.kind === "status")) refreshNow();
    if (!ENDED.includes(run.status) && fresh.some((event) => event.data.state === "done"))
      panels.renew("Result");
  }

  await prepare();
  if (agent?.helpdesk) fill(next, await nextInQueue(id));
  show();
  const hurry = repeat(refresh, 700, signal);
  const followNow = follow(id, onEvents, signal);
  function refreshNow() {
    news = true;
    hurry();
  }
  const asks = [questions.element, handovers.element];
  const body = talk
    ? [talk.element, asks, next, replies.element, panels.element]
    : [asks, next, panels.element, replies.element];
  return [
    h(
      "div",
      { class: "heading" },
      h("div", { class: "named" }, status, h("h1", { tabindex: -1 }, title(run))),
      buttons,
    ),
    facts,
    h(
      "div",
      { class: "columns" },
      h("div", { class: "work" }, body),
      h("aside", {}, tasks.element, graph.element),
    ),
  ];
}
