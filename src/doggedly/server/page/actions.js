// Resume, fork and cancel. Each asks first, in a dialog.

import { get, post, runPath } from "./api.js";
import { field, form, h, problem } from "./dom.js";
import { choice, typed, values } from "./fields.js";
import { remembered } from "./session.js";
import { ENDED, place, plural, runLink } from "./words.js";

function dialog(heading, explanation, verb, send, ...controls) {
  const back = h("button", { type: "button", onclick: () => element.close() }, "Back");
  async function sendAndClose() {
    await send();
    element.close();
  }
  const buttons = h("div", { class: "buttons" }, verb && h("button", { class: "primary" }, verb), back);
  const element = h(
    "dialog",
    { "aria-label": heading, onclose: () => element.remove() },
    h("h2", {}, heading),
    h("p", {}, explanation),
    remembered(`${location.hash.split("?")[0]}:${heading}`, form(sendAndClose, controls, buttons)),
  );
  document.querySelector("main").append(element);
  element.showModal();
}

const elements = (controls) => Object.values(controls).map((each) => each.element);

const otherModel = (models) =>
  models.length > 1
    ? { model: typed("Model", choice(["", ...models]), String, "Left empty, it keeps its own.") }
    : {};

function resume(run, models, changed) {
  const controls = otherModel(models);
  const send = () => post(runPath(run.id, "/resume"), values(controls)).then(changed);
  dialog(
    "Resume this run",
    "It carries on from its last finished step.",
    "Resume the run",
    send,
    elements(controls),
  );
}

function cancel(run, changed) {
  const note = h("input");
  const send = () => post(runPath(run.id, "/cancel"), { note: note.value }).then(changed);
  const explanation = "It stops for good. Its history stays, and you can fork it.";
  dialog("Cancel this run", explanation, "Cancel the run", send, field("Why (optional)", note));
}

// Inside a loop every step has one of a few names, so one that called a model is named by its task and role.
function stepName(step, call) {
  const name = call
    ? [call.task, call.data.role].filter(Boolean).join(": ")
    : place(step).replace("__start__", "start");
  return `${step.number}. ${name}${step.calls > 0 ? ` (${plural(step.calls, "call")})` : ""}`;
}

async function fork(run, models, events) {
  let steps;
  try {
    const history = await get(runPath(run.id, "/history"));
    steps = history.filter((step) => step.nodes.length && (step.calls || !step.path.length));
    if (!steps.length) throw new Error("It has no steps yet.");
  } catch (error) {
    return dialog("Fork this run", "", null, null, problem(error));
  }
  const calls = new Map(
    events.filter(({ kind }) => kind === "call").map((call) => [call.data.checkpoint, call]),
  );
  const suggested = steps.findLast((step) => step.calls) ?? steps.at(-1);
  const options = steps.map((step) =>
    h(
      "option",
      { value: step.number, selected: step === suggested },
      stepName(step, calls.get(step.checkpoint)),
    ),
  );
  const controls = {
    at: typed("First step to do again", h("select", {}, options), Number),
    hint: typed("Hint (optional)", h("textarea", { rows: 3 }), String, "Told to every model from there on."),
    ...otherModel(models),
  };
  async function send() {
    location.hash = runLink((await post(runPath(run.id, "/fork"), values(controls))).id);
  }
  dialog(
    "Fork this run",
    "A new run starts from a step of this one, which stays as it is.",
    "Start the fork",
    send,
    elements(controls),
  );
}

export function actions(run, models, events, changed) {
  const stalled = run.status === "interrupted" || (run.status === "waiting" && !run.approvals.length);
  return [
    (stalled || run.status === "queued") &&
      h("button", { class: stalled && "primary", onclick: () => resume(run, models, changed) }, "Resume"),
    h("button", { onclick: () => fork(run, models, events) }, "Fork"),
    !ENDED.includes(run.status) &&
      h("button", { class: "danger", onclick: () => cancel(run, changed) }, "Cancel"),
  ];
}
