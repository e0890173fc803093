// Form controls made from an agent's JSON Schema. Each has `element`, and `read`, which gives
// undefined for a control that was left alone, so that the server's own defaults apply.

import { field, h, parseJson } from "./dom.js";
import { label } from "./words.js";

const HINTS = {
  repo: "A git repository on the server.",
  test: "The test command. Left empty, it is detected.",
  check: "Commands that must pass too, one a line.",
  must_pass: "Ids of tests that must pass, one a line.",
  docs: "Files or folders on the server, one a line.",
  urls: "Public web pages, one a line.",
  jobs: "How many things to work on at once.",
  ask_after: "Ask a person after this many failed attempts.",
  plan: "Split the goal into tasks first",
  review: "Have a model review each task",
  uncommitted: "Start from the checkout's uncommitted work",
  require_proof: "Fail unless the change is proven",
  approve_result: "Ask before creating the branch",
  approve_plan: "Ask before running the plan",
  route_only: "Only route it, without an answer",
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

function lines(text) {
  return text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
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
  if (schema.type !== "string") {
    return typed(
      text,
      h("textarea", { class: "code", rows: 3, required }),
      (value) => parseJson(value, text),
      "JSON.",
    );
  }
  if (main) return typed(text, h("textarea", { rows: 5, required }), String, hint);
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
