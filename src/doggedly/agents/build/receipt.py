"""A `build` run's output, for a person. It reads as plain text and as Markdown."""

from doggedly.core.run import Json
from doggedly.core.text import one_line, plural

_LISTED = 12
_PROOF = {
    "proven": "Named tests failed before the change and pass on it. No test that passed has stopped passing.",
    "checked": "Nothing regressed, but that is less than a test going from red to green for every task.",
    "none": "No test shows anything about this.",
}


def present(output: Json) -> str:
    base = output["base"][:10]
    if output["branch"]:
        lines = [f"Branch: {output['branch']}, at {output['commit'][:10]} on {base}"]
    else:
        lines = [f"Branch: none; nothing was added to {base}"]
    lines.append(f"Proof: {output['proof']}. {_PROOF[output['proof']]}")
    if any(task.get("removed_tests") for task in output["tasks"]):
        lines[-1] = f"Proof: {output['proof']}. The tester removed tests that passed; the others still do."
    if suite := output["suite"]:
        after = f"; after: {suite['after']}" if output["commit"] else ""
        lines.append(f"Tests: {suite['command']} (before: {suite['before']}{after})")
    unconfined = (
        " (commands ran unconfined, with a scrubbed environment)" if output["sandbox"] == "none" else ""
    )
    lines.append(f"Sandbox: {output['sandbox']}{unconfined}")
    lines += [f"Allowed: {item}" for item in output["access"]]
    lines += [f"Note: {note}" for note in output["notes"]]
    for number, task in enumerate(output["tasks"], 1):
        lines += ["", *_task(number, task)]
    return "\n".join(lines)


def _task(number: int, task: Json) -> list[str]:
    attempts = f", {plural(task['attempts'], 'attempt')}" if task["attempts"] else ""
    outcome = "FAILED" if task["outcome"] == "failed" else task["outcome"]
    by_model = task.get("model_written", ())
    proven = [f"{test} ({'by a model' if test in by_model else 'yours'})" for test in task["red_to_green"]]
    facts = [
        *_some("red to green", proven),
        *_some("the tester changed existing tests in", task.get("altered_tests", [])),
        *_some("the tester removed or skipped", task.get("removed_tests", [])),
        *_some("flaky", task.get("flaky", [])),
        *(f"look at: {flag}" for flag in task.get("flags", ())),
        *task.get("notes", ()),
    ]
    if task["outcome"] == "failed":
        facts += [task["reason"], f"its best attempt is not on the branch; see `diff --task {task['id']}`"]
    elif task["outcome"] == "done":
        facts.append("not reviewed" if task["review"] is None else f"review: approved. {task['review']}")
    head = f"{number}. {task['id']}: {outcome}{attempts}. {one_line(task['description'], 90)}"
    return [head, *(f"   - {one_line(fact, 400)}" for fact in facts)]


def _some(label: str, items: list[str]) -> list[str]:
    more = [f"{label}: {len(items) - _LISTED:,} more"] if len(items) > _LISTED else []
    return [*(f"{label}: {item}" for item in items[:_LISTED]), *more]
