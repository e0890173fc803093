// A row for each task, filled from the data of its events.

import { badge, fill, h } from "./dom.js";

const MOST = 50;

function row([id, task]) {
  const facts = [task.role, task.attempt && `attempt ${task.attempt}`, task.tests]
    .filter(Boolean)
    .join(" · ");
  return h("li", {}, h("strong", {}, id), badge(String(task.state)), facts && h("small", {}, facts));
}

export function taskList() {
  const element = h("section", { class: "card padded tasks", hidden: true, "aria-label": "Tasks" });
  let tasks = new Map();
  function add(events) {
    for (const { kind, task, data } of events) {
      if (kind === "plan" && Array.isArray(data.tasks))
        tasks = new Map(data.tasks.map((id) => [String(id), { state: "planned" }]));
      else if (task) tasks.set(task, { ...tasks.get(task), ...data });
    }
    const rows = [...tasks].filter(([, task]) => task.state).slice(-MOST);
    element.hidden = !rows.length;
    fill(element, h("h2", {}, "Tasks"), h("ul", {}, rows.map(row)));
  }
  return { element, add };
}
