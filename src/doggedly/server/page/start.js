// The form that starts a run.

import { choose, chosen } from "./address.js";
import { get, post } from "./api.js";
import { fill, form, h, parseJson, quiet } from "./dom.js";
import { amount, checkbox, choice, control, typed, values } from "./fields.js";
import { remembered } from "./session.js";
import { runLink } from "./words.js";

const UP_FRONT = ["repo", "docs", "urls", "search", "subject", "fields", "criteria", "base"];
const LIMITS = { calls: "Most calls", tokens: "Most tokens", usd: "Most dollars", seconds: "Most seconds" };

function inputControls(schema) {
  if (!schema) {
    const whole = typed("Input", h("textarea", { class: "code", rows: 5 }, "{}"), (text) =>
      parseJson(text, "The input"),
    );
    return { front: [whole.element], back: [], read: whole.read };
  }
  const [controls, front, back] = [{}, [], []];
  for (const [index, [key, property]] of Object.entries(schema.properties ?? {}).entries()) {
    if (key === "approve_plan") continue;
    const required = schema.required?.includes(key) ?? false;
    controls[key] = control(key, property, { main: index === 0, required });
    (index === 0 || required || UP_FRONT.includes(key) ? front : back).push(controls[key].element);
  }
  return { front, back, read: () => values(controls) };
}

// One choice, where the API has two: the input `approve_plan` asks, and the setting `yes` answers.
function planApproval({ input: schema, speaks, delivers }) {
  const onRequest = "approve_plan" in (schema?.properties ?? {});
  const always = "plan" in (schema?.properties ?? {}) || !(onRequest || speaks || delivers);
  if (!onRequest && !always) return { read: () => ({}) };
  const box = checkbox("Ask me before carrying out a plan", always);
  function read() {
    const asks = box.read() ?? always;
    return { yes: !asks, input: onRequest ? { approve_plan: asks } : {} };
  }
  return { element: box.element, read };
}

function agentForm(agent, offered) {
  if (agent.unavailable) return quiet(agent.unavailable);
  const input = inputControls(agent.input);
  const budget = Object.fromEntries(
    Object.entries(LIMITS).map(([key, text]) => {
      const most = offered.budget[key];
      return [
        key,
        typed(text, amount({ max: most, placeholder: most, step: key === "usd" ? "any" : 1 }), Number),
      ];
    }),
  );
  const options = {
    ...(offered.models.length > 1 && { model: typed("Model", choice(offered.models), String) }),
    id: typed("Run id", h("input", { maxlength: 100 }), (text) => text.trim(), "Left empty, one is made."),
  };
  const plan = planApproval(agent);
  async function send() {
    const { yes, input: planned } = plan.read();
    const run = await post("runs", {
      agent: agent.name,
      input: { ...input.read(), ...planned },
      yes,
      budget: values(budget),
      ...values(options),
    });
    location.hash = runLink(run.id);
  }
  const grid = (elements) => h("div", { class: "grid" }, elements);
  const shared = Object.values({ ...budget, id: options.id }).map((each) => each.element);
  const starting = form(
    send,
    input.front,
    options.model?.element,
    plan.element,
    h("details", {}, h("summary", {}, "More options"), grid(input.back), grid(shared)),
    h("button", { class: "primary" }, "Start"),
  );
  return remembered(`start:${agent.name}`, starting);
}

export async function startForm() {
  const offered = await get("agents");
  const body = h("div", { class: "card padded" });
  // Made once each, so that a look at another agent loses nothing that was typed.
  const forms = new Map(offered.agents.map((agent) => [agent, agentForm(agent, offered)]));
  const first =
    offered.agents.find((agent) => agent.name === chosen().get("agent")) ??
    offered.agents.find((agent) => !agent.unavailable);
  const cards = offered.agents.map((agent) =>
    h(
      "label",
      { class: "card" },
      h("input", {
        type: "radio",
        name: "agent",
        checked: agent === first,
        onchange() {
          choose([["agent", agent.name]]);
          fill(body, forms.get(agent));
        },
      }),
      h("strong", {}, agent.name),
      h("small", {}, agent.description),
    ),
  );
  return h(
    "section",
    { class: "medium" },
    h("h1", { tabindex: -1 }, "New run"),
    h("div", { class: "agents", role: "radiogroup", "aria-label": "Agent" }, cards),
    fill(body, forms.get(first)),
  );
}
