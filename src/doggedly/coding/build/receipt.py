"""A `build` run's output, for a person. It reads as plain text and as Markdown."""

from doggedly.base.text import Json, as_lines, first_few, one_line, plural
from doggedly.judge import receipt

_MAX_FILES_SHOWN = 20


def present(output: Json, *, next_steps: bool = True, whole: bool = False) -> str:
    base = output["base"][:10]
    if output["branch"]:
        lines = [f"Branch: {output['branch']}, at {output['commit'][:10]} on {base}"]
    else:
        lines = [f"Branch: none; nothing was added to {base}"]
    lines.append(receipt.headline(output))
    if unfinished := [task for task in output["tasks"] if task["outcome"] in ("failed", "blocked")]:
        partial = f" That is for the branch alone, which lacks {plural(len(unfinished), 'task')}."
        lines[-1] += partial if output["branch"] else ""
    lines += receipt.lines(output | {"red_to_green": []}, whole=whole)  # each task names its own
    facts = [*_ambiguities(output), *_files(output)]
    lines += [f"{label}: {text}" for label, text in [*facts, *receipt.conditions(output)]]
    for number, task in enumerate(output["tasks"], 1):
        lines += ["", *_task(number, task)]
    return as_lines([*lines, *(_next_steps(output, bool(unfinished)) if next_steps else ())])


def _ambiguities(output: Json) -> list[tuple[str, str]]:
    """Report inputs on which passing candidates differ, since the task may need to be more specific."""
    inputs = [
        one_line(difference["input"], 120)
        for task in output["tasks"]
        for passing in [
            {each["number"] for each in task.get("candidates", ()) if each["outcome"] != "failed"}
        ]
        for difference in task.get("differences", ())
        if sum(not passing.isdisjoint(each["candidates"]) for each in difference["results"]) > 1
    ]
    said = f"candidates that pass the tests differ on {first_few(inputs, 3)}. See the notes below."
    return [("Left open", said)] if inputs else []


def _files(output: Json) -> list[tuple[str, str]]:
    return [("Changed", first_few(output["files"], _MAX_FILES_SHOWN))] if output["files"] else []


def _task(number: int, task: Json) -> list[str]:
    attempts = f", {plural(task['attempts'], 'attempt')}" if task["attempts"] else ""
    outcome = "FAILED" if task["outcome"] == "failed" else task["outcome"]
    by_model = task.get("model_written", ())
    red = task["red_to_green"]
    proven = receipt.by_function((test, " (yours)") for test in red if test not in by_model)
    proven += receipt.by_function((test, " (by a model)") for test in red if test in by_model)
    facts = [f"summary: {task['summary']}"] if task.get("summary") and task["outcome"] == "done" else []
    facts += _labelled("red to green", proven)
    facts += _labelled("the tester changed existing tests in", task.get("altered_tests", []))
    facts += _labelled("flaky", task.get("flaky", []))
    facts += [f"note: {note}" for note in task.get("notes", ())]
    if task["outcome"] == "failed":
        facts += [
            f"why: {task['reason']}",
            f"its best attempt is not on the branch; see `diff --task {task['id']}`",
        ]
    elif task["outcome"] == "not needed":
        facts.append(f"why: {task['reason']}")
    elif task["outcome"] == "done":
        facts.append("not reviewed" if task["review"] is None else f"review: approved. {task['review']}")
    head = f"{number}. {task['id']}: {outcome}{attempts}. {one_line(task['description'], 90)}"
    return [head, *(f"   - {one_line(fact, 1200)}" for fact in facts)]


def _labelled(label: str, items: list[str]) -> list[str]:
    return [f"{label}: {item}" for item in receipt.shortened(items)]


def _next_steps(output: Json, unfinished: bool) -> list[str]:
    if not (run := output["run"]):
        return []
    steps = {
        f'reply {run} "…"': "try again with a hint" if unfinished or not output["branch"] else "ask for more"
    }
    if output["branch"] and not output["regressions"]:
        partial = " --partial" if output["failed"] else ""
        steps = {
            f"diff {run}": "read the change",
            f"apply {run}{partial}": "merge it into your checkout",
            f"pr {run}{partial}": "open a pull request",
        } | steps
    width = max(map(len, steps))
    return ["", "Next:", *(f"    doggedly {command:<{width}}  # {what}" for command, what in steps.items())]
