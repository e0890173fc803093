// A run's badges. Only one that has really succeeded gets a green one.

import { badge } from "./dom.js";

export function standing({ status, input, output, handed_over: [ticket] }) {
  const draft = input.draft === true && badge("draft");
  const staff = ticket && badge(ticket.priority === "urgent" ? "failed" : "waiting", "needs staff");
  const priority = ticket && ticket.priority !== "normal" && badge(ticket.priority);
  if (status !== "succeeded") return [badge(status), staff, priority, draft];
  if (ticket || draft) return [staff, priority, draft];
  const { proof } = output;
  return [badge(status), typeof proof === "string" && badge(proof, proof === "none" ? "no proof" : proof)];
}
