// Open questions. A card stays put while its question is open, so that nothing typed in it is lost.

import { post, runPath } from "./api.js";
import { field, form, h, parseJson, pre } from "./dom.js";
import { json } from "./words.js";

const NOTES = { plan: "A plan that is rejected with a note is made again." };

function editor(approval) {
  if (approval.value === null) return { read: () => undefined };
  const isText = typeof approval.value === "string";
  const shown = isText ? approval.value : json(approval.value);
  const rows = Math.min(shown.split("\n").length + 1, 18);
  const area = h(
    "textarea",
    { class: "code", rows, spellcheck: "false", "aria-label": "Edited value" },
    shown,
  );
  const untouched = area.value;
  return {
    element: h("details", {}, h("summary", {}, "Edit before approving"), area),
    read() {
      if (area.value === untouched) return undefined;
      return isText ? area.value : parseJson(area.value, "The edit");
    },
  };
}

function card(id, approval, changed) {
  const edit = editor(approval);
  // Not an input: Enter in one would press Approve.
  const note = h("textarea", { rows: 1 });
  async function send(verdict) {
    const approve = verdict === "approve";
    const value = approve ? edit.read() : undefined;
    await post(runPath(id, "/answer"), { approval: approval.id, approve, note: note.value, value });
    changed();
  }
  const buttons = [
    h("button", { class: "primary", value: "approve" }, "Approve"),
    h("button", { value: "reject" }, "Reject"),
  ];
  return h(
    "section",
    { class: "card padded question", "aria-label": "Open question" },
    h("h2", {}, approval.question),
    approval.detail && approval.kind !== "budget" && pre(approval.detail),
    form(
      send,
      edit.element,
      field("Note (optional)", note, NOTES[approval.kind]),
      h("div", { class: "buttons" }, buttons),
    ),
  );
}

export function questionList(id, changed) {
  const element = h("div");
  const cards = new Map();
  function show(approvals) {
    for (const [key, each] of cards) {
      if (approvals.some((approval) => approval.id === key)) continue;
      if (each.contains(document.activeElement)) document.querySelector("h1").focus({ preventScroll: true });
      each.remove();
      cards.delete(key);
    }
    for (const approval of approvals.filter((each) => !cards.has(each.id))) {
      cards.set(approval.id, element.appendChild(card(id, approval, changed)));
    }
  }
  return { element, show };
}
