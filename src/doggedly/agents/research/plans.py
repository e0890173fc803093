"""Plans: their shape, what makes one sound, and the plain one that code can write."""

import re
from collections.abc import Collection, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

from doggedly.agents.research.state import Step
from doggedly.agents.research.turns import latest
from doggedly.core.run import Json
from doggedly.core.text import one_line
from doggedly.core.validation import unknown

SEARCHES = ("search_docs", "web_search")
TOOLS = (*SEARCHES, "fetch_url", "read_document", "summarize_text", "cross_reference")
REFERENCE = re.compile(r"\{+\s*([\w-]+)(?:\.\w+)?\s*\}+")


class PlannedStep(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    id: str
    description: str = ""
    tool: str = Field(json_schema_extra={"enum": list(TOOLS)})
    input: str = ""
    depends_on: list[str] = []

    @field_validator("input", mode="before")
    @classmethod
    def _as_text(cls, value: Any) -> Any:
        """Models without a grammar write {"query": "..."} or null."""
        if isinstance(value, dict):
            value = list(value.values())
        return (
            " ".join(item for item in value if isinstance(item, str))
            if isinstance(value, list)
            else value or ""
        )


class Plan(BaseModel):
    steps: list[PlannedStep]


def accept(
    plan: Plan, done: Sequence[Step], *, room: int, round_: int, retry: Collection[str] = ()
) -> list[Step]:
    """The plan's new steps, which may repeat those in `retry`. Raises ValueError if it is unsound."""
    ids = [step.id for step in plan.steps]
    if len(set(ids)) < len(ids) or not all(0 < len(name) <= 80 for name in ids):
        raise ValueError("give each step a short id of its own.")
    known = {*ids, *(step["id"] for step in done)}
    steps = _unrepeated([_checked(step, known, round_) for step in plan.steps], done, retry)
    if len(steps) > room:
        raise ValueError(f"it has {len(steps)} steps, and there is room for {room}.")
    if not steps and not done:
        raise ValueError("it has no steps.")
    try:
        TopologicalSorter({step["id"]: step["depends_on"] for step in steps}).prepare()
    except CycleError as error:
        raise ValueError(f"steps depend on each other in a cycle: {' -> '.join(error.args[1])}.") from None
    return steps


def plain(request: Json, done: Sequence[Step] = (), round_: int = 0) -> list[Step]:
    """Search each source for the question itself, or for the last follow-up."""
    tools = [tool for tool, source in zip(SEARCHES, ("docs", "search"), strict=True) if request[source]]
    question, steps = latest(request), list(done)
    for tool in tools[: request["max_steps"] - len(done)]:
        steps.append(_added(steps, tool, question, "Search for the question") | {"round": round_})
    return steps[len(done) :]


def with_given_urls(steps: list[Step], request: Json) -> list[Step]:
    """The user's pages are read whether or not the planner thought of them."""
    fetched = {step["input"] for step in steps if step["tool"] == "fetch_url"}
    for url in request["urls"]:
        if url not in fetched:
            steps = [*steps, _added(steps, "fetch_url", url, "Read a given page")]
    return steps


def describe(steps: Sequence[Step]) -> str:
    return "\n".join(
        f"{step['id']}. {one_line(step['description'])}\n   {step['tool']}: {one_line(step['input'], 2000)}"
        + (f" (after {', '.join(step['depends_on'])})" if step["depends_on"] else "")
        for step in steps
    )


def _checked(step: PlannedStep, known: set[str], round_: int) -> Step:
    if step.tool not in TOOLS:
        raise ValueError(f"step {step.id}: {unknown('tool', step.tool, list(TOOLS))}")
    if missing := [name for name in step.depends_on if name not in known]:
        raise ValueError(f"step {step.id} depends on `{missing[0]}`, which is not a step.")
    text = step.input or step.description
    if len(text) > 20_000 or (not text and step.tool in (*SEARCHES, "fetch_url")):
        raise ValueError(f"step {step.id} needs an input of a few words.")
    used = [name for name in REFERENCE.findall(text) if name in known]
    return Step(
        id=step.id,
        description=one_line(step.description or text, 300),
        tool=step.tool,
        input=text,
        depends_on=list(dict.fromkeys([*step.depends_on, *used])),
        round=round_,
    )


def _unrepeated(steps: list[Step], done: Sequence[Step], retry: Collection[str]) -> list[Step]:
    """Drops steps that have already run, and renames those that reuse an id."""
    ran = {_errand(step): step["id"] for step in done if step["id"] not in retry}
    taken = {step["id"] for step in done}
    ids: dict[str, str] = {}
    new = []
    for step in steps:
        if earlier := ran.get(_errand(step)):
            ids[step["id"]] = earlier
        else:
            new.append(step)
            if step["id"] in taken:
                ids[step["id"]] = _free_id({*taken, *ids.values(), *(other["id"] for other in steps)})
    for step in new:
        step["id"] = ids.get(step["id"], step["id"])
        step["depends_on"] = [ids.get(name, name) for name in step["depends_on"]]
        step["input"] = REFERENCE.sub(lambda m: f"{{{ids[m[1]]}}}" if m[1] in ids else m[0], step["input"])
    return new


def _errand(step: Step) -> tuple[str, ...]:
    """A document may be read again for something else."""
    return step["tool"], step["input"], step["description"] if step["tool"] == "read_document" else ""


def _added(steps: Sequence[Step], tool: str, text: str, description: str) -> Step:
    name = _free_id({step["id"] for step in steps})
    return Step(id=name, description=description, tool=tool, input=text, depends_on=[], round=0)


def _free_id(taken: set[str]) -> str:
    return next(name for number in range(1, len(taken) + 2) if (name := f"s{number}") not in taken)
