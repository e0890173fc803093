// Form controls made from an agent's JSON Schema. Each has `element`, and `read`, which gives
// undefined for a control that was left alone, so that the server's own defaults apply.

import { field, h, parseJson } from "./dom.js";
import { label, lines } from "./words.js";

const LONG_TEXT = 5000;
const HINTS = {
  repo: "A git repository on the server.",
  rev: "The commit or branch to judge.",
  base: "A branch or commit to start from or compare with. Usually left empty.",
  test: "The test command. Left empty, it is detected.",
  check: "Commands that must pass too, one a line.",
  must_pass: "Ids of tests that must pass, one a line.",
  docs: "Files or folders on the server, one a line.",
  urls: "Public web pages, one a line.",
  candidates: "How many coders try each task at once. The best result is taken.",
  jobs: "How many things to work on at once.",
  ask_after: "Ask a person after this many failed attempts.",
  plan: "Split the goal into tasks first",
  review: "Have a model review each task",
  uncommitted: "Include the checkout's uncommitted work",
  require_proof: "Fail unless the change is proven",
  approve_result: "Ask before creating the branch",
  route_only: "Only route it, without an answer",
  draft: "Rehearse: run no tool that has an effect",
  fields: "Facts about the ticket, one a line, such as sender: ana@example.com",
  criteria: "What the critic judges by, one a line.",
};

export function checkbox(text, checked) {
  const input = h("input", { type: "checkbox", checked });
  return {
    element: h("label", { class: "check" }, input, text),
    read: () => (input.checked === checked ? undefined : input.checked),
  };
}

export function typed(text, input, convert, hint) {
  return {
    element: field(text, input, hint),
    read: () => (input.value.trim() ? convert(input.value) : undefined),
  };
}

export const choice = (options) =>
  h(
    "select",
    {},
    options.map((each) => h("option", {}, each)),
  );

export const amount = (attributes) => h("input", { type: "number", min: 0, ...attributes });

function pairs(text) {
  const found = lines(text).map((line) => line.match(/^([^:=]+)[:=](.*)/)?.slice(1));
  if (!found.every(Boolean)) throw new Error("Write each field as a name, a colon and its value.");
  return Object.fromEntries(found.map((pair) => pair.map((each) => each.trim())));
}

export function control(key, property, { main, required }) {
  const schema = { ...property.anyOf?.find((each) => each.type !== "null"), ...property };
  const [text, hint] = [label(key), schema.description ?? HINTS[key]];
  const placeholder = typeof schema.default === "object" ? null : schema.default;
  if (schema.type === "boolean") return checkbox(hint ?? text, schema.default === true);
  if (schema.enum)
    return typed(
      text,
      choice([schema.default ?? "", ...schema.enum.filter((each) => each !== schema.default)]),
      String,
      hint,
    );
  if (key === "search" && schema.examples) return typed(text, choice(["", ...schema.examples]), String, hint);
  if (schema.type === "integer" || schema.type === "number") {
    const step = schema.type === "integer" ? 1 : "any";
    return typed(
      text,
      amount({ min: schema.minimum, max: schema.maximum, step, placeholder, required }),
      Number,
      hint,
    );
  }
  if (schema.type === "array" && schema.items?.type === "string") {
    return typed(text, h("textarea", { rows: 2, required }, schema.examples?.join("\n")), lines, hint);
  }
  if (schema.type === "object" && schema.additionalProperties?.type === "string")
    return typed(text, h("textarea", { rows: 2, required }), pairs, hint);
  if (schema.type !== "string") {
    return typed(
      text,
      h("textarea", { class: "code", rows: 3, required }),
      (value) => parseJson(value, text),
      "JSON.",
    );
  }
  if ((main && required) || schema.maxLength > LONG_TEXT)
    return typed(text, h("textarea", { rows: main ? 5 : 3, placeholder, required }), String, hint);
  const others = schema.examples?.length > 1 ? `Allowed: ${schema.examples.join(", ")}` : hint;
  return typed(
    text,
    h("input", { name: key, placeholder, required, value: schema.examples?.[0] }),
    String,
    others,
  );
}

export const values = (controls) =>
  Object.fromEntries(Object.entries(controls).map(([key, each]) => [key, each.read()]));
