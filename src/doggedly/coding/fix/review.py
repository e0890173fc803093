"""The reviewer's node."""

from collections import Counter
from typing import Annotated, Literal

from langgraph.runtime import Runtime
from pydantic import BaseModel, BeforeValidator, Field
from pydantic.json_schema import SkipJsonSchema

from doggedly.base.errors import UnusableReply
from doggedly.base.secrets import is_secret_file
from doggedly.base.text import Json, clip, one_line
from doggedly.coding import repo_map
from doggedly.coding.consult import can_look, consult
from doggedly.coding.fix import attempts
from doggedly.coding.fix.author import PROMPTS, all_hints
from doggedly.coding.fix.candidates import report
from doggedly.coding.fix.state import FixState
from doggedly.coding.judging import no_verdict
from doggedly.git.changes import FileChange
from doggedly.git.repository import Repository
from doggedly.judge import receipt
from doggedly.judge.change import safe_diff
from doggedly.runtime.context import Context

_DIFF_CHARS = 60_000
_CONTEXT_CHARS = 400

_word = BeforeValidator(lambda word: str(word).strip().lower())


class Review(BaseModel):
    verdict: Annotated[Literal["approve", "reject"], _word]
    notes: str = Field("", json_schema_extra={"maxLength": 1500})
    fault_in: SkipJsonSchema[Annotated[str, _word]] = "code"


async def review(state: FixState, runtime: Runtime[Context]) -> FixState:
    """A reviewer that gives no verdict has not approved."""
    context, job = runtime.context, state["job"]
    await context.emit("task", "The reviewer reads the change.", state="in review", role="reviewer")
    tools = await can_look(context, "reviewer")
    values = await _values(state, context)
    prompt, system = PROMPTS("reviewer", tools=tools, **values), PROMPTS("reviewer_system", tools=tools)
    opened: set[str] = set()
    try:
        if tools:
            kit: Json = {
                "repo": job["repo"],
                "tree": job["name"],
                "commit": state["commit"],
                "environment": job["environment"],
            }
            heard = len(state.get("steering", ()))
            said, kit = await consult(
                context, "reviewer", prompt, Review, system=system, kit=kit, heard=heard
            )
            opened = {path for path, *_ in kit.get("read", ())}
        else:
            said = await context.structured("reviewer", prompt, Review, system=system)
    except UnusableReply as error:
        return await attempts.failed(state, context, str(error), "", score=1) | {"failure": str(error)}
    if said.verdict == "reject":
        return await _rejected(state, context, said)
    await context.emit("task", f"The reviewer approves. {one_line(said.notes, 200)}".strip())
    unseen = [f"{path} (it opened the file)" if path in opened else path for path in values["unseen"]]
    notes = [f"The reviewer was not shown the diff of {', '.join(unseen)}."] if unseen else []
    return attempts.accepted(state) | {"review": said.notes, "notes": [*state["notes"], *notes]}


async def _rejected(state: FixState, context: Context, said: Review) -> FixState:
    headline = f"The reviewer rejects it: {one_line(said.notes, 300)}"
    feedback = f"The tests pass, but the reviewer rejected the change:\n{said.notes}"
    update = await attempts.failed(state, context, headline, feedback, score=1) | {"review": said.notes}
    if said.fault_in == "tests" and state["job"]["more_tests"]:
        return update | attempts.to_tester(
            state, "update", f"{feedback}\n\nThe code is in your work tree. Put the tests right."
        )
    return update


async def _values(state: FixState, context: Context) -> Json:
    job, evidence = state["job"], state["evidence"]
    repository = await context.services.repository(job["repo"])
    room = (await context.services.gateway.info("reviewer")).prompt_chars
    limit = min(room * 2 // 3, _DIFF_CHARS)
    changes = await repository.changes(job["base"], state["commit"])
    unseen = _too_large(changes, limit)
    shown = await repository.restore(state["commit"], job["base"], unseen) if unseen else state["commit"]
    verdict = await context.services.records.get(evidence["verdict"]) if evidence else no_verdict()
    return {
        "job": job,
        "room": room,
        "rules": await repo_map.guidance(repository, job["base"], job["files"], min(room // 10, 16_000)),
        "hints": all_hints(state),
        "changed": [_summary(change, change.path in unseen) for change in changes],
        "unseen": unseen,
        "diff": clip(await safe_diff(repository, job["base"], shown), room * 2 // 3),
        "evidence": evidence,
        "findings": [
            *receipt.for_a_model(verdict),
            *(f"Look at: {flag}" for flag in state["flags"] if flag not in verdict["flags"]),
        ],
        "notes": [*report.comparison(state), *state["notes"]],
        "altered": await altered_tests(repository, job["base"], state["tests"]),
        "earlier": state["review"],
    }


def edited_lines(change: FileChange) -> tuple[Counter[bytes], Counter[bytes]]:
    old, new = (Counter((data or b"").splitlines()) for data in (change.old, change.new))
    return new - old, old - new


def _too_large(changes: list[FileChange], limit: int) -> list[str]:
    """The largest diffs give way first, so that a generated file cannot push out the fix beside it."""
    sizes = {}
    for change in changes:
        added, removed = edited_lines(change)
        sizes[change.path] = _CONTEXT_CHARS + sum(
            (len(line) + 2) * count for line, count in (added + removed).items()
        )
    left_out = []
    for path in sorted(sizes, key=sizes.__getitem__):
        limit -= sizes[path]
        left_out += [path] if limit < 0 else []
    return sorted(left_out)


def _summary(change: FileChange, unseen: bool) -> str:
    added, removed = edited_lines(change)
    kind = "new, " if change.old is None else "deleted, " if change.new is None else ""
    hidden = (
        "; a secrets file, so not shown"
        if is_secret_file(change.path)
        else "; too large to show"
        if unseen
        else ""
    )
    return f"{change.path} ({kind}+{added.total():,} -{removed.total():,}{hidden})"


async def altered_tests(repository: Repository, base: str, tests: str) -> list[str]:
    """Test files in which the tester changed or removed lines, rather than only added some."""
    return [change.path for change in await repository.changes(base, tests) if edited_lines(change)[1]]
