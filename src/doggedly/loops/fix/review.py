"""The reviewer's node."""

from collections import Counter
from typing import Annotated, Literal

from langgraph.runtime import Runtime
from pydantic import BaseModel, BeforeValidator, Field

from doggedly.core.context import Context
from doggedly.core.errors import UnusableReply
from doggedly.core.ports.workspace import Repository
from doggedly.core.sensitive_paths import is_secret
from doggedly.core.text import clip, one_line
from doggedly.loops.fix import attempts, trial
from doggedly.loops.fix.author import PROMPTS
from doggedly.loops.fix.state import FixState
from doggedly.retrieval import repo_map


class Review(BaseModel):
    verdict: Annotated[Literal["approve", "reject"], BeforeValidator(lambda word: str(word).strip().lower())]
    notes: str = Field("", json_schema_extra={"maxLength": 1500})


async def review(state: FixState, runtime: Runtime[Context]) -> FixState:
    """A reviewer that gives no verdict has not approved."""
    context, job = runtime.context, state["job"]
    await context.emit("task", "The reviewer reads the change.", state="in review", role="reviewer")
    room = (await context.services.gateway.info("reviewer")).prompt_chars
    repository = await context.services.repository(job["repo"])
    hidden = [
        each.path for each in await repository.changes(job["base"], state["commit"]) if is_secret(each.path)
    ]
    prompt = PROMPTS(
        "reviewer",
        job=job,
        room=room,
        rules=await repo_map.guidance(repository, job["base"], job["files"], min(room // 10, 16_000)),
        diff=clip(await trial.safe_diff(repository, job["base"], state["commit"]), room * 2 // 3),
        evidence=state["evidence"],
        flags=[
            *state["flags"],
            *(f"{path}: a secrets file changed; its contents are not shown" for path in hidden),
        ],
        altered=await altered_tests(repository, job["base"], state["tests"]),
        earlier=state["review"],
    )
    try:
        said = await context.structured("reviewer", prompt, Review, system=PROMPTS("reviewer_system"))
    except UnusableReply as error:
        return await attempts.failed(state, context, str(error), "", score=1) | {"failure": str(error)}
    if said.verdict == "approve":
        await context.emit("task", f"The reviewer approves. {one_line(said.notes, 200)}".strip())
        return attempts.accepted(state) | {"review": said.notes}
    headline = f"The reviewer rejects it: {one_line(said.notes, 300)}"
    feedback = f"The tests pass, but the reviewer rejected the change:\n{said.notes}"
    return await attempts.failed(state, context, headline, feedback, score=1) | {"review": said.notes}


async def altered_tests(repository: Repository, base: str, tests: str) -> list[str]:
    """Test files in which the tester changed or removed lines, rather than only added some."""
    return [
        change.path
        for change in await repository.changes(base, tests)
        if change.old and Counter(change.old.splitlines()) - Counter((change.new or b"").splitlines())
    ]
