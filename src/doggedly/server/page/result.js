// What the run came to: the receipt, with its change, its report or its answer.

import { getText, post, runPath } from "./api.js";
import { diff } from "./diff.js";
import { disclosure, field, form, h, pre, problem, quiet } from "./dom.js";
import { report } from "./report.js";
import { json } from "./words.js";

const ANSWERS = { ask: "answer", refine: "text", triage: "reply" };

function replyForm(run, changed) {
  const text = h("textarea", { rows: 2, required: true });
  const send = () => post(runPath(run.id, "/reply"), { text: text.value }).then(changed);
  return form(send, field("Reply", text), h("button", { class: "primary" }, "Send"));
}

export async function result(run, agent, changed) {
  const { output } = run;
  const receipt = await getText(runPath(run.id, "/receipt"));
  const answer = output[ANSWERS[run.agent]];
  const lead = run.agent === "research" && output.body ? report(output) : answer && h("div", { class: "card padded answer" }, answer);
  return [
    !Object.keys(output).length && quiet("There is no result yet."),
    lead || h("section", { class: "card receipt", "aria-label": "Receipt" }, pre(receipt)),
    ["build", "solve"].includes(run.agent) && (await diff(run).catch(problem)),
    agent?.converses && ["succeeded", "failed"].includes(run.status) && replyForm(run, changed),
    lead && disclosure("Receipt", () => pre(receipt)),
    disclosure("Input and output as JSON", () => pre(json({ input: run.input, output }))),
  ];
}
