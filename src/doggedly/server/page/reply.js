// The box for a person's next message, which means something else in each state of a run.

import { post, runPath } from "./api.js";
import { talks } from "./conversation.js";
import { disclosure, field, fill, form, h } from "./dom.js";
import { remembered } from "./session.js";
import { laterAnswer, routeCorrection } from "./staff.js";
import { ENDED } from "./words.js";

function purpose(run, agent) {
  if (!ENDED.includes(run.status))
    return agent.steerable && ["Hint", "Told to the models at their next step."];
  if (!agent.converses || (run.status === "cancelled" && !run.accepted) || run.input.batch) return null;
  if (agent.helpdesk) return ["The customer's next message", "The desk answers it, and may use its tools."];
  if (talks(run, agent)) return ["Reply"];
  if (run.status === "failed") return ["Try again with a hint", "Accepted work is kept."];
  return ["Follow-up", "It builds on this result."];
}

function replyForm(run, [name, hint], changed) {
  const text = h("textarea", { rows: 2, required: true });
  const said = h("p", { class: "quiet", role: "status" });
  async function send() {
    const { status } = await post(runPath(run.id, "/reply"), { text: text.value });
    text.value = "";
    fill(said, status === run.status && "The hint is kept.");
    changed();
  }
  const button = h("button", { class: ENDED.includes(run.status) && "primary" }, "Send");
  return remembered(`${run.id}:reply`, form(send, field(name, text, hint), button, said));
}

export function replyBox(agent, changed) {
  const element = h("div", { class: "replies" });
  let [shown, wantsFocus] = ["", false];
  function show(run) {
    const why = agent && purpose(run, agent);
    const now = JSON.stringify([why, run.handed_over.length > 0]);
    if (now === shown) return;
    shown = now;
    wantsFocus ||= element.contains(document.activeElement);
    if (!why) return fill(element);
    const reply = () => replyForm(run, why, changed);
    const desk = () => [
      !run.handed_over.length && laterAnswer(run, changed),
      disclosure("Add the customer's next message", reply),
      routeCorrection(run),
    ];
    fill(element, agent.helpdesk ? desk() : reply());
    if (wantsFocus && document.activeElement === document.body)
      element.querySelector("summary, textarea").focus();
    wantsFocus = false;
  }
  return { element, show };
}
