// A conversation: who said what, and between their words what the tools did and what people decided.

import { get, runPath } from "./api.js";
import { fill, h, quiet } from "./dom.js";
import { toolCall } from "./tools.js";
import { label } from "./words.js";

const DECISIONS = { route: "Routed to ", answer: "", handover: "Handed over: ", closed: "", retry: "" };

// The server gives Markdown as a tree of plain elements.
const markdown = (node) =>
  typeof node === "string" ? node : h(node[0], node[1], node.slice(2).map(markdown));

export const talks = (run, agent) =>
  agent?.converses && !agent.delivers && !agent.renders && !run.input.batch;

const startsTurn = ({ kind, data }) => kind === "staff" || (kind === "reply" && !data.hint);

const message = (kind, speaker, ...content) =>
  h("li", { class: `message ${kind}` }, h("small", {}, speaker), content);

function asked(turn, run, agent) {
  const facts = turn.number ? {} : { subject: run.input.subject, ...run.input.fields };
  const heads = Object.entries(agent.helpdesk ? facts : {})
    .filter(([, value]) => value)
    .map(([name, value]) => h("p", { class: "head" }, h("strong", {}, `${label(name)}: `), value));
  const speaker = turn.by_staff ? "Staff" : agent.helpdesk ? "Customer" : "You";
  return message(turn.by_staff ? "staff" : "person", speaker, heads, h("p", { class: "words" }, turn.said));
}

function answered({ answer, output, status, reason, by_staff: byStaff }, isLast) {
  const failed = status === "failed";
  const small = (text, tone) => h("p", { class: "source", "data-tone": tone }, text);
  const speaker = output.would_run
    ? "Draft, not to be sent"
    : failed
      ? "Assistant, not accepted"
      : "Assistant";
  return [
    answer &&
      message(
        failed ? "agent failed" : "agent",
        speaker,
        h("div", { class: "answer" }, answer.map(markdown)),
        !byStaff && output.quotes?.map(({ quote, source }) => small(`Found in ${source}: “${quote}”`)),
        output.unverified?.map((quote) => small(`Not in the documents: “${quote}”`, "failed")),
        output.would_run?.map((call) => small(`Not run: ${call}`, "waiting")),
      ),
    failed && !isLast && h("li", { class: "step" }, `Failed: ${reason}`),
  ];
}

function step(event, open) {
  if (event.kind === "tool") return h("li", { class: "step" }, toolCall(event, open));
  return event.kind in DECISIONS && h("li", { class: "step" }, DECISIONS[event.kind], event.message);
}

// `events` is the run's growing list. A fork has none for the turns that it shares, so they pair up from the end.
export function conversation(agent, events) {
  const element = h("ol", { class: "conversation", "aria-label": "Conversation" });
  let shown = "";
  async function show(run) {
    const turns = await get(runPath(run.id, "/turns"));
    const logs = [[]];
    for (const event of events) startsTurn(event) ? logs.push([]) : logs.at(-1).push(event);
    const steps = logs.map((log) => log.filter((event) => event.kind === "tool" || event.kind in DECISIONS));
    const now = JSON.stringify([turns, steps]);
    if (now === shown) return;
    shown = now;
    const rows = turns.map((turn, n) => {
      const [own, isLast] = [steps.at(n - turns.length) ?? [], n === turns.length - 1];
      const [late, early] = [true, false].map((want) =>
        own.filter((each) => (each.kind === "closed") === want),
      );
      const open = isLast && run.status === "waiting";
      return [
        asked(turn, run, agent),
        early.map((each) => step(each, open)),
        answered(turn, isLast),
        late.map(step),
      ];
    });
    const working = ["queued", "running"].includes(run.status) && h("li", { class: "step" }, "Working…");
    const lost = turns[0].number > 0 && h("li", {}, quiet("Earlier turns are only in the timeline."));
    fill(element, lost, rows, working);
  }
  return { element, show };
}
