// What a desk's staff do: answer or close a ticket, correct its route, and go on to the next.

import { get, post, runPath } from "./api.js";
import { cards } from "./cards.js";
import { badge, disclosure, field, fill, form, h, quiet } from "./dom.js";
import { choice } from "./fields.js";
import { queue } from "./list.js";
import { remembered } from "./session.js";
import { age, runLink, title } from "./words.js";

// A ticket that was never handed over has no `ticket`, and nothing to close.
function answerForm(id, ticket, canAnswer, changed) {
  const row = ticket?.row ?? undefined;
  const text = h("textarea", { rows: 3, required: true });
  async function send(verb) {
    if (verb === "close") await post(runPath(id, "/close"), { note: text.value, row });
    else await post(runPath(id, "/reply"), { text: text.value, staff: true, row });
    text.value = "";
    changed();
  }
  const buttons = [
    canAnswer && h("button", { class: "primary" }, "Answer as staff"),
    ticket && h("button", { value: "close", formnovalidate: true }, "Close without answering"),
  ];
  const hint =
    ticket && "If you close the ticket instead, this is kept as a note that the customer does not see.";
  const answering = form(send, field("Your answer", text, hint), h("div", { class: "buttons" }, buttons));
  return remembered(`${id}:staff:${row}`, answering);
}

export function handoverList(id, changed) {
  const card = ({ ticket, canAnswer }) =>
    h(
      "section",
      { class: "card padded question", "aria-label": "Handed over" },
      h(
        "h2",
        { tabindex: -1 },
        ticket.row ? `Row ${ticket.row} needs staff ` : "Needs staff ",
        badge(ticket.priority),
      ),
      h("p", { class: "words" }, ticket.reason, " ", h("small", {}, age(ticket.since))),
      ticket.row && h("blockquote", {}, ticket.ticket),
      !canAnswer && quiet("Staff can answer only a run that has finished. You can close the ticket now."),
      answerForm(id, ticket, canAnswer, changed),
    );
  const list = cards(({ ticket, canAnswer }) => JSON.stringify([ticket, canAnswer]), card);
  function show({ status, handed_over: tickets }) {
    // Filing one row's answer takes a batch through `running`, which must not disturb the other cards.
    const canAnswer = !["waiting", "interrupted", "cancelled"].includes(status);
    list.show(tickets.map((ticket) => ({ ticket, canAnswer })));
  }
  return { element: list.element, show };
}

export const laterAnswer = (run, changed) =>
  disclosure("Write to the customer as staff", () => answerForm(run.id, null, true, changed));

export const routeCorrection = (run) =>
  disclosure("Wrong route?", async () => {
    const route = choice(["", ...(await get(runPath(run.id, "/routes")))]);
    route.required = true;
    const said = h("p", { class: "quiet", role: "status" });
    const send = async () =>
      fill(said, (await post(runPath(run.id, "/correct"), { route: route.value })).message);
    const hint = "Later tickets like this one are routed with it. This one is not answered again.";
    return form(send, field("The right route", route, hint), h("button", {}, "Make it an example"), said);
  });

export async function nextInQueue(id) {
  const next = (await queue({ limit: 2 })).runs.find((run) => run.id !== id);
  return (
    next && h("a", { class: "button next", href: runLink(next.id) }, `Next in the queue: ${title(next)}`)
  );
}
