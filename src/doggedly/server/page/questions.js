// Open questions. A card stays put while its question is open, so that nothing typed in it is lost.

import { post, runPath } from "./api.js";
import { cards } from "./cards.js";
import { field, form, h, parseJson, pre, quiet } from "./dom.js";
import { editor } from "./editor.js";
import { amount } from "./fields.js";
import { memory, remembered } from "./session.js";
import { toolCall } from "./tools.js";
import { json, number } from "./words.js";

const NOTES = {
  plan: "A plan that is rejected with a note is made again. An approved one keeps the note.",
  gate: "Reject ends the run as failed.",
  interrupt: "If you approve, the graph gets this text as its answer.",
  question: "Either button sends it. If it is empty, Approve says only yes, and Reject says only no.",
};
const UNITS = { max_calls: "calls", max_tokens: "tokens", max_cost: "dollars", max_time: "seconds" };
const MOST_FINDINGS = 5;

// Each kind of question has a `heading`, what to show under it, its `controls`, and `read` for the edit.
function budget({ value }, { limits }) {
  const [[name, offered]] = Object.entries(value);
  const { now, most } = limits[name];
  const heading = `The budget of ${number(now)} ${UNITS[name]} is spent.`;
  if (most !== null && most <= now) {
    const why = "This server allows no more. Its operator can raise the limit, or you can stop the run here.";
    return { heading, shown: quiet(why), verbs: [null, "Stop the run"] };
  }
  const step = ["max_calls", "max_tokens"].includes(name) ? 1 : "any";
  const input = amount({
    min: now,
    max: most,
    step,
    value: Math.min(offered, most ?? offered),
    required: true,
  });
  return {
    heading,
    controls: field(`New limit, in ${UNITS[name]}`, input, most !== null && `At most ${number(most)}.`),
    verbs: ["Raise the budget", "Stop the run"],
    read: () => ({ [name]: Number(input.value) }),
  };
}

function editable(approval, kept) {
  const edit = editor(kept.get() ?? approval.value, approval.schema);
  const edited = () => json(edit.read(false)) !== json(approval.value);
  edit.element.addEventListener("input", () => kept.set(edit.read(false)));
  // Enter in a field must not press Approve.
  edit.element.onkeydown = (event) => !(event.key === "Enter" && event.target.matches("input"));
  const folded = () =>
    h("details", { open: edited() }, h("summary", {}, "Edit before approving"), edit.element);
  return {
    controls: approval.kind === "tool" ? edit.element : folded(),
    edited,
    read: () => (edited() ? edit.read(true) : undefined),
  };
}

// A graph's own `interrupt` offers nothing to edit, and may still want a value.
function freeAnswer() {
  const area = h("textarea", { class: "code", rows: 3, "aria-label": "Answer as JSON" });
  return {
    controls: h("details", {}, h("summary", {}, "Answer as JSON"), area),
    read: () => (area.value.trim() ? parseJson(area.value, "The answer") : undefined),
  };
}

// A batch's row has no conversation on the page, so its card has the ticket and what the tools found.
function ticketOfRow({ question }, events) {
  const ticket = events.findLast(({ kind, data }) => kind === "ticket" && question.startsWith(data.about));
  if (!ticket) return null;
  const calls = events.filter(
    ({ kind, message }) => kind === "tool" && message.startsWith(ticket.data.about),
  );
  return [
    h("blockquote", {}, ticket.data.text),
    calls.slice(-MOST_FINDINGS).map((each) => toolCall(each, true)),
  ];
}

function card(approval, { id, changed, background, events }) {
  const key = `${id}:${approval.id}`;
  const kept = memory(`${key}:edit`);
  const parts =
    approval.kind === "budget"
      ? budget(approval, background)
      : {
          heading: approval.question,
          shown:
            approval.kind === "tool"
              ? ticketOfRow(approval, events)
              : approval.detail && pre(approval.detail),
          ...(approval.value !== null
            ? editable(approval, kept)
            : approval.kind === "interrupt" && freeAnswer()),
        };
  const [yes, no] = parts.verbs ?? ["Approve", "Reject"];
  const approve = yes && h("button", { class: "primary", value: "approve" }, yes);
  const reject = h("button", { value: "reject", formnovalidate: true }, no);
  // Not an input: Enter in one would press Approve.
  const note = h("textarea", { rows: 1, maxlength: 20000 });
  async function send(verdict) {
    const value = verdict === "approve" ? parts.read?.() : undefined;
    const answer = { approval: approval.id, approve: verdict === "approve", note: note.value, value };
    await post(runPath(id, "/answer"), answer);
    kept.drop();
    changed();
  }
  const label = approval.kind === "question" ? "Your answer, or a note" : "Note (optional)";
  const noted = approval.kind !== "budget" && field(label, note, NOTES[approval.kind]);
  const answering = form(send, parts.controls, noted, h("div", { class: "buttons" }, approve, reject));
  const relabel = () => approve && (approve.textContent = parts.edited?.() ? "Approve with my changes" : yes);
  answering.addEventListener("input", relabel);
  relabel();
  return h(
    "section",
    { class: "card padded question", "aria-label": "Open question" },
    h("h2", { tabindex: -1 }, parts.heading),
    parts.shown,
    remembered(key, answering),
  );
}

// `context()` gives the run's id, its background, its events so far, and `changed`.
export const questionList = (context) =>
  cards(
    (approval) => approval.id,
    (approval) => card(approval, context()),
  );
