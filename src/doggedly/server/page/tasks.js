// A row for each task, filled from the data of its events.

import { badge, fill, h } from "./dom.js";
import { ENDED } from "./words.js";

const MOST = 50;
const SETTLED = ["done", "failed", "blocked", "skipped", "unneeded", "succeeded"];

// A task writes no event when its run stops around it.
function stateOf({ state }, status) {
  if (SETTLED.includes(state) || ["queued", "running"].includes(status)) return String(state);
  if (ENDED.includes(status)) return state === "planned" ? "not started" : "stopped";
  return state === "planned" ? state : "paused";
}

function row([id, task], status) {
  const state = stateOf(task, status);
  const facts = [state === task.state && task.role, task.attempt && `attempt ${task.attempt}`];
  const said = facts.filter(Boolean).join(" · ");
  return h("li", {}, h("strong", {}, id), badge(state), said && h("small", {}, said));
}

export function taskList() {
  const element = h("section", { class: "card padded tasks", hidden: true, "aria-label": "Tasks" });
  const tasks = new Map();
  let status = "running";
  function show(now = status) {
    status = now;
    const rows = [...tasks].filter(([, task]) => task.state).slice(-MOST);
    element.hidden = !rows.length;
    fill(
      element,
      h("h2", {}, "Tasks"),
      h(
        "ul",
        {},
        rows.map((each) => row(each, status)),
      ),
    );
  }
  function add(events) {
    for (const { kind, task, data } of events) {
      if (kind === "plan" && Array.isArray(data.tasks))
        for (const id of data.tasks) tasks.set(String(id), { state: "planned" });
      else if (task) tasks.set(task, { ...tasks.get(task), ...data });
    }
    show();
  }
  return { element, add, show };
}
