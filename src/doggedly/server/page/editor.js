// A form for a JSON value, from its JSON Schema where it has one. Each part has `element` and `read`.
// What is left alone is given back as it came. `read(true)` throws for what cannot be sent.

import { field, fill, h, parseJson } from "./dom.js";
import { json, label, lines } from "./words.js";

const NUMBERS = { integer: /^-?(0|[1-9]\d*)$/, number: /^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i };
const EXAMPLES = { integer: "a whole number, such as 12", number: "a number, such as 12.5" };

function resolved(given, root) {
  const schema = typeof given === "object" ? given : {};
  if (schema.$ref) return { ...root.$defs?.[schema.$ref.split("/").at(-1)], ...schema };
  const options = schema.anyOf?.filter((each) => each.type !== "null") ?? [];
  return options.length === 1 ? { ...resolved(options[0], root), ...schema } : schema;
}

function typeOf(value) {
  if (JSON.isRawJSON(value)) return "number";
  return Array.isArray(value) ? "array" : value == null ? null : typeof value;
}

function control(name, input, value, convert, hint) {
  const untouched = input.value;
  return {
    element: field(name, input, hint),
    read(strict) {
      if (input.value === untouched && typeof value !== "string") return value;
      try {
        const converted = convert(input.value);
        return input.value === untouched ? value : converted;
      } catch (error) {
        if (!strict) return input.value;
        input.focus();
        throw error;
      }
    },
  };
}

function number(name, value, { type, required, description }) {
  const input = h("input", {
    inputmode: "decimal",
    value: typeof value === "string" ? value : json(value ?? undefined),
  });
  function convert(text) {
    if (!text.trim() && !required) return undefined;
    if (!NUMBERS[type].test(text.trim())) throw new Error(`${name} must be ${EXAMPLES[type]}.`);
    return parseJson(text, name);
  }
  return control(name, input, value, convert, description);
}

function object(name, value, schema, root) {
  const keys = new Set([...Object.keys(schema.properties ?? {}), ...Object.keys(value)]);
  const parts = [...keys].map((key) => {
    const required = schema.required?.includes(key) ?? (!schema.properties && key in value);
    return [
      key,
      part(label(key), value[key], { ...resolved(schema.properties?.[key], root) }, root, required),
    ];
  });
  return {
    element: h(
      "fieldset",
      {},
      name && h("legend", {}, name),
      parts.map(([, each]) => each.element),
    ),
    read: (strict) => ({
      ...value,
      ...Object.fromEntries(parts.map(([key, each]) => [key, each.read(strict)])),
    }),
  };
}

function list(name, values, schema, root) {
  const one = name.replace(/s$/, "");
  const [element, items] = [h("div", { class: "items" }), []];
  const add = h(
    "button",
    { type: "button", onclick: () => change(() => append({})) },
    `Add a ${one.toLowerCase()}`,
  );
  function append(value) {
    const item = object(one, value, schema, root);
    const onclick = () => change(() => items.splice(items.indexOf(item), 1));
    item.element.append(h("button", { type: "button", onclick }, `Remove this ${one.toLowerCase()}`));
    items.push(item);
  }
  const draw = () =>
    fill(
      element,
      items.map((item) => item.element),
      add,
    );
  function change(action) {
    const before = items.length;
    action();
    draw();
    (items.length > before ? items.at(-1).element.elements[0] : add).focus();
    element.dispatchEvent(new Event("input", { bubbles: true }));
  }
  values.forEach(append);
  return { element: draw(), read: (strict) => items.map((item) => item.read(strict)) };
}

function part(name, value, schema, root, required) {
  const type = typeof schema.type === "string" ? schema.type : typeOf(value);
  const { description } = schema;
  const area = (text, more) => h("textarea", { rows: 1, ...more }, text);
  if (schema.enum || type === "boolean") {
    const options = [...new Set([value, ...(schema.enum ?? [true, false])])];
    const select = h(
      "select",
      {},
      options.map((each, n) => h("option", { value: n }, String(each ?? ""))),
    );
    return control(name, select, value, (n) => options[n], description);
  }
  if (type in NUMBERS) return number(name, value, { type, required, description });
  if (type === "string") {
    const text = typeof value === "string" ? value : json(value ?? undefined);
    return control(name, area(text), value, (typed) => (typed || required ? typed : undefined), description);
  }
  if (type === "object" && typeOf(value) === "object") return object(name, value, schema, root);
  if (type === "array" && (value == null || Array.isArray(value))) {
    const [items, values] = [resolved(schema.items, root), value ?? []];
    const all = (kind) =>
      (items.type ?? typeOf(values[0])) === kind && values.every((each) => typeOf(each) === kind);
    if (all("object") && value) return list(name, values, items, root);
    if (all("string") && !values.join("").includes("\n"))
      return control(name, area(values.join("\n")), value, lines, description ?? "One a line.");
  }
  const convert = (text) => (text.trim() || required ? parseJson(text, name) : undefined);
  return control(name, area(json(value), { class: "code" }), value, convert, description ?? "As JSON.");
}

export function editor(value, schema) {
  const isObject = typeOf(value) === "object";
  const root = { ...(isObject && { type: "object" }), ...schema };
  const { element, read } = part(isObject ? "" : "Edited value", value, resolved(root, root), root, true);
  return { element: h("div", { class: "editor" }, element), read };
}
