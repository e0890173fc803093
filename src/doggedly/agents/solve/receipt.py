"""A `solve` run's output, for a person."""

from doggedly.core.run import Json
from doggedly.core.text import as_lines, plural
from doggedly.judge import receipt

_AUTHORS = {"user": "yours", "examples": "the task's examples", "model": "written by a model"}


def present(output: Json) -> str:
    attempts = plural(output["attempts"], "attempt")
    if output["outcome"] == "done":
        passed = plural(len(output["red_to_green"]), "test")
        lines = [
            f"Proof: {output['proof']}, in {attempts}. {passed} failed on empty code and passed on this."
        ]
    elif output.get("tasks"):
        lines = ["FAILED. These accepted files were left as they are. See `diff --task follow-up`."]
    else:
        lines = [f"FAILED after {attempts}." + (" This is the best one." if output["files"] else "")]
    lines += [f"- {output['out']}/{path}" for path in output["files"]]
    lines += [f"- {output['out']}/{path} (tests: {_AUTHORS[output['tests_by']]})" for path in output["tests"]]
    lines += receipt.lines(output, red_to_green=False)
    lines += [*(f"Note: {note}" for note in output["notes"]), f"Sandbox: {output['sandbox']}"]
    return as_lines(lines)
