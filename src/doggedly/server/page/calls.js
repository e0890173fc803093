// A model call: exactly what was sent, and what came back.

import { get, runPath } from "./api.js";
import { disclosure, h, pre } from "./dom.js";
import { cost, json, number, plural } from "./words.js";

const SPEAKERS = { human: "user", ai: "model", tool: "tool result" };

function text({ content, tool_calls: calls = [] }) {
  const blocks =
    typeof content === "string" ? [content] : content.filter((block) => block.type !== "tool_use");
  const said = blocks.map((block) =>
    typeof block === "string" ? block : (block.text ?? block.thinking ?? json(block)),
  );
  const called = calls.map(({ name, args }) => {
    const given = Object.entries(args).map(
      ([key, value]) => `${key}: ${typeof value === "string" ? value : json(value)}`,
    );
    return [`→ ${name}`, ...given].join("\n");
  });
  return [...said, ...called].filter(Boolean).join("\n\n");
}

function message({ type, data }, index, all) {
  const said = text(data);
  const summary = [SPEAKERS[type] ?? type, " ", h("small", {}, plural(said.length, "character"))];
  return disclosure(summary, () => pre(said), { open: index === all.length - 1 });
}

function call({ model, usage, finish, prompt, tools, schema, reply }) {
  const facts = [
    model,
    `${number(usage.input_tokens)} tokens in`,
    `${number(usage.output_tokens)} out`,
    cost(usage),
    `finish: ${finish}`,
  ];
  return [
    h("p", { class: "facts" }, facts.join(" · ")),
    h("h3", {}, "Prompt"),
    tools.length > 0 && disclosure(plural(tools.length, "tool"), () => pre(json(tools))),
    schema && disclosure("schema", () => pre(json(schema))),
    prompt.map(message),
    h("h3", {}, "Reply"),
    pre(text(reply.data)),
  ];
}

// One step can hold several calls. The event names its own by role, task and token counts.
export async function callDetail(id, event) {
  const calls = await get(runPath(id, `/calls/${event.data.checkpoint}`));
  const same = calls.filter((each) => each.role === event.data.role && each.task === event.task);
  const sized = same.filter(({ usage }) =>
    event.message.includes(` ${number(usage.input_tokens)} tokens in, ${number(usage.output_tokens)} out`),
  );
  return (sized.length ? sized : same).map(call);
}
