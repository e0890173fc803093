// A research report, with the checked quotes that each sentence rests on.

import { h, pre, table } from "./dom.js";

function sourceName({ title, location }) {
  const name = title || location;
  return /^https?:\/\//i.test(location)
    ? h("a", { href: location, rel: "noreferrer", target: "_blank" }, name)
    : name;
}

const AUTO = { dir: "auto" };

function quote(claim, sources) {
  const source = sources.find((each) => each.id === claim.source);
  const where = [source.name, claim.heading, claim.page && `page ${claim.page}`]
    .filter(Boolean)
    .map((part) => `, ${part}`);
  const lines = claim.computed || claim.table;
  return h(
    "li",
    { tabindex: -1, value: claim.id },
    h("blockquote", AUTO, lines ? pre(lines) : claim.quote),
    h("small", {}, h("bdi", {}, sourceName(source)), where),
  );
}

const listed = (heading, items) =>
  items?.length > 0 && [
    h("h2", {}, heading),
    h(
      "ul",
      {},
      items.map((item) => h("li", AUTO, item)),
    ),
  ];

export function report(output) {
  const quotes = new Map(output.claims.map((claim) => [claim.id, quote(claim, output.sources)]));
  const cite = (id) =>
    h("button", { class: "cite", "aria-label": `Quote ${id}`, onclick: () => quotes.get(id)?.focus() }, id);
  const said = ({ text, claims, unverified }) => [
    text,
    claims.map(cite),
    " ",
    unverified && [h("mark", {}, "(unverified: goes beyond its quotes)"), " "],
  ];
  const sections = output.body.map((section) => [
    h("h2", AUTO, section.heading),
    h("p", AUTO, section.sentences.map(said)),
    section.bullets &&
      h(
        "ul",
        AUTO,
        section.bullets.map((bullet) => h("li", {}, said(bullet))),
      ),
    section.table &&
      table(
        section.table.columns,
        section.table.rows.map((row) => row.map(said)),
      ),
  ]);
  return h(
    "article",
    { class: "card padded report" },
    output.title && h("h2", AUTO, output.title),
    !output.answer && h("p", {}, "No answer passed the checks. The evidence that was found is below."),
    sections,
    listed(
      "Where the sources disagree",
      output.disagreements?.map(([a, b]) => ["Compare", cite(a), " with", cite(b)]),
    ),
    listed("Open questions", output.open_questions),
    listed("Calculations", output.calculations),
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
    listed(
      "Removed by the checks",
      output.removed?.map(({ text, reason }) => [h("del", {}, text), " ", reason]),
    ),
    listed("Notes", output.notes),
  );
}
