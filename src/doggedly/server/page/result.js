// What the run came to: its change, its report or its receipt, and whatever it did before it stopped.

import { get, getText, runPath } from "./api.js";
import { talks } from "./conversation.js";
import { diff } from "./diff.js";
import { badge, disclosure, h, pre, problem, quiet } from "./dom.js";
import { receipt } from "./receipt.js";
import { report } from "./report.js";
import { ENDED, json } from "./words.js";

const stopped = (run) => ["failed", "cancelled"].includes(run.status);

const section = (heading, ...content) =>
  h("section", { class: "card padded" }, h("h2", {}, heading), content);

// A follow-up that has not succeeded leaves the earlier result on offer.
const asAccepted = (run) => (run.accepted ? { ...run, status: "succeeded", output: run.accepted } : run);

async function made(run, agent) {
  const { output } = asAccepted(run);
  const stands = run.accepted && quiet("The follow-up has not succeeded, so this earlier result stands.");
  if (agent?.renders && output.body) return [stands, report(output)];
  const text = await getText(runPath(run.id, "/result"));
  if (!text) return null;
  return agent?.delivers || run.input.batch
    ? receipt(text)
    : h("div", { class: "card padded answer words" }, text);
}

async function requests(run) {
  const turns = await get(runPath(run.id, "/turns"));
  const items = turns.map(({ said, status }) =>
    h("li", { class: "words" }, said, " ", badge("draft", status)),
  );
  return turns.length > 1 && section("What was asked", h("ol", {}, items));
}

async function change(latest, agent) {
  const run = asAccepted(latest);
  const accepted = await diff(run);
  const command = h("code", {}, `doggedly apply ${run.id}${stopped(run) ? " --partial" : ""}`);
  const canApply = agent.delivers === "branch" && ENDED.includes(run.status) && !run.output.run; // or the receipt says how
  const failed = (latest.output.tasks ?? []).filter((task) => task.outcome === "failed" && task.commit);
  const attempt = (task) => async () => (await diff(run, task)) ?? quiet("It changed nothing.");
  const unfinished =
    agent.delivers === "branch" ? "The tasks that were accepted" : "The change, which did not pass";
  return [
    accepted && run.status !== "succeeded" && h("h2", {}, ENDED.includes(run.status) ? unfinished : "So far"),
    accepted,
    accepted && canApply && h("p", { class: "facts" }, "To merge it into the checkout, run ", command),
    failed.map((task) =>
      disclosure([badge("failed"), ` The best attempt at ${task.id}`], attempt(task), {
        class: "attempt",
        open: true,
      }),
    ),
  ];
}

async function effects(run) {
  const done = (await get(runPath(run.id, "/effects"))).filter(({ outcome }) => !outcome?.error);
  const text = (value) => (typeof value === "string" ? value : json(value));
  const item = ({ name, outcome }) =>
    h(
      "li",
      {},
      h("code", {}, name),
      " ",
      outcome ? text(outcome.result) : "It was cut off, and may have happened.",
    );
  return done.length > 0 && section("Done before it stopped", h("ul", {}, done.map(item)));
}

export async function result(run, agent) {
  const spoken = talks(run, agent) && agent.speaks; // the conversation has its answers
  const parts = await Promise.all([
    agent?.converses && (agent.delivers || agent.renders) && requests(run),
    !spoken && made(run, agent),
    agent?.delivers && change(run, agent).catch(problem),
    stopped(run) && effects(run),
    spoken && run.output.notes?.map(quiet),
  ]);
  const { input, output, accepted } = run;
  const empty = !spoken && !parts.flat(Infinity).some(Boolean);
  return [
    empty && quiet(ENDED.includes(run.status) ? "It made no result." : "There is no result yet."),
    parts,
    disclosure("The whole receipt", async () => pre(await getText(runPath(run.id, "/receipt")))),
    disclosure("Input and output as JSON", () => pre(json({ input, output, accepted }))),
  ];
}
