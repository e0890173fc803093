// What the run came to: its change, its report or its answer, and the receipt.

import { getText, post, runPath } from "./api.js";
import { diff } from "./diff.js";
import { disclosure, field, form, h, pre, problem, quiet } from "./dom.js";
import { receipt } from "./receipt.js";
import { report } from "./report.js";
import { json } from "./words.js";

async function made(run, agent) {
  if (agent?.renders && run.output.body) return report(run.output);
  const text = await getText(runPath(run.id, "/result"));
  if (!text)
    return quiet(
      ["failed", "cancelled"].includes(run.status) ? "It made no result." : "There is no result yet.",
    );
  return agent?.delivers ? receipt(text) : h("div", { class: "card padded answer" }, text);
}

function replyForm(run, changed) {
  const text = h("textarea", { rows: 2, required: true });
  async function send() {
    await post(runPath(run.id, "/reply"), { text: text.value });
    text.value = "";
    changed();
  }
  return form(send, field("Reply", text), h("button", { class: "primary" }, "Send"));
}

export function result(run, agent, changed) {
  return Promise.all([
    made(run, agent),
    agent?.delivers && diff(run).catch(problem),
    agent?.converses && ["succeeded", "failed"].includes(run.status) && replyForm(run, changed),
    disclosure("The whole receipt", async () => pre(await getText(runPath(run.id, "/receipt")))),
    disclosure("Input and output as JSON", () => pre(json({ input: run.input, output: run.output }))),
  ]);
}
