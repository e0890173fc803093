// A research report, with the checked quotes that each sentence rests on.

import { h } from "./dom.js";

function sourceName({ title, location }) {
  const name = title || location;
  return /^https?:\/\//i.test(location)
    ? h("a", { href: location, rel: "noreferrer", target: "_blank" }, name)
    : name;
}

function quote(claim, sources) {
  const source = sources.find((each) => each.id === claim.source);
  const where = [claim.heading, claim.page && `page ${claim.page}`]
    .filter(Boolean)
    .map((part) => `, ${part}`);
  return h(
    "li",
    { tabindex: -1, value: claim.id },
    h("p", {}, claim.text),
    h("blockquote", {}, claim.quote),
    h("small", {}, sourceName(source), where),
  );
}

const listed = (heading, items) =>
  items?.length > 0 && [
    h("h2", {}, heading),
    h(
      "ul",
      {},
      items.map((item) => h("li", {}, item)),
    ),
  ];

export function report(output) {
  const quotes = new Map(output.claims.map((claim) => [claim.id, quote(claim, output.sources)]));
  const cite = (id) =>
    h("button", { class: "cite", "aria-label": `Quote ${id}`, onclick: () => quotes.get(id)?.focus() }, id);
  const sections = output.body.map(({ heading, sentences }) => [
    h("h2", {}, heading),
    h(
      "p",
      {},
      sentences.map(({ text, claims, unverified }) => [
        text,
        claims.map(cite),
        " ",
        unverified && [h("mark", {}, "(unverified: goes beyond its quotes)"), " "],
      ]),
    ),
  ]);
  return h(
    "article",
    { class: "card padded report" },
    sections,
    listed(
      "Where the sources disagree",
      output.disagreements?.map(([a, b]) => ["Compare", cite(a), " with", cite(b)]),
    ),
    listed("Open questions", output.open_questions),
    h("h2", {}, "Quotes, each found in its source"),
    h("ol", { class: "quotes" }, [...quotes.values()]),
    listed(
      "Sources",
      output.sources.map((source) => [sourceName(source), " ", h("small", {}, source.location)]),
    ),
    listed(
      "Steps that did not succeed",
      output.steps
        .filter((step) => step.status !== "succeeded")
        .map((step) => `${step.id}: ${step.status}. ${step.note}`),
    ),
    listed("Notes", output.notes),
  );
}
