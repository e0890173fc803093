"""One turn of the tester or the coder: a tool loop, or for a model without tools one reply of whole files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from doggedly.core.context import Context
from doggedly.core.errors import ToolError, WindowOverflow
from doggedly.core.ports.models import Reply
from doggedly.core.ports.workspace import Repository
from doggedly.core.prompts import Prompts
from doggedly.core.run import Json
from doggedly.core.text import CHARS_PER_TOKEN
from doggedly.core.tool import Tool, Toolbox
from doggedly.editing.whole_files import apply_whole
from doggedly.loops.act import graph as act
from doggedly.loops.act.state import ActInput
from doggedly.loops.fix.state import Job
from doggedly.retrieval import repo_map
from doggedly.tools.coding import open_coding

PROMPTS = Prompts("doggedly.loops.fix")

_MAX_STEPS = 100
_MAP_CHARS = 6000
_GUIDANCE_CHARS = 16_000
_FILES_CHARS = 200_000
_SPARE_TOKENS = 600
_GIVE_UP = "GIVE UP:"


@dataclass(frozen=True, kw_only=True)
class Turn:
    commit: str
    said: str = ""
    gave_up: bool = False
    problem: str | None = None
    """Why nothing of the reply could be used."""
    conversation: str | None = None


@dataclass(frozen=True, kw_only=True)
class Brief:
    role: str
    commit: str
    values: Json
    """For the role's template."""
    show: Sequence[str]
    """Files that a model without tools must see."""
    hide: Sequence[str] = ()
    expected: Sequence[str]
    """Files that it is likely to write."""
    clues: str = ""
    """Test output, which points to more files."""
    conversation: str | None = None
    temperature: float = 0


async def uses_tools(context: Context, role: str) -> bool:
    chosen = context.settings.edit_format
    return (await context.services.gateway.info(role)).tools if chosen == "auto" else chosen == "tools"


async def is_small(context: Context, role: str) -> bool:
    """`--edit-format whole` makes it so for a model with a small window that does have tools."""
    info = await context.services.gateway.info(role)
    return replace(info, tools=await uses_tools(context, role)).weak


async def take_turn(context: Context, job: Job, brief: Brief) -> Turn:
    room = (await context.services.gateway.info(brief.role)).prompt_chars
    if await uses_tools(context, brief.role):
        return await _with_tools(context, job, brief, room)
    try:
        return await _with_whole_files(context, job, brief, room)
    except WindowOverflow:
        return await _with_whole_files(context, job, brief, room // 2)


async def _common(context: Context, job: Job, brief: Brief, room: int) -> Json:
    repository = await context.services.repository(job["repo"])
    rules = await repo_map.guidance(repository, job["base"], job["files"], min(room // 8, _GUIDANCE_CHARS))
    return {"job": job, "rules": rules, "room": room, **brief.values}


async def _with_tools(context: Context, job: Job, brief: Brief, room: int) -> Turn:
    repository = await context.services.repository(job["repo"])
    query = " ".join([job["description"], *job["files"]])
    layout = await repo_map.overview(repository, brief.commit, query, min(room // 10, _MAP_CHARS))
    values = await _common(context, job, brief, room)
    values |= {
        "tools": True,
        "layout": layout,
        "files": {},
        "continued": bool(brief.conversation),
        "small": False,
    }
    kit = {
        "repo": job["repo"],
        "tree": job["name"],
        "commit": brief.commit,
        "environment": job["environment"],
    }
    done = await _act().ainvoke(
        ActInput(
            role=brief.role,
            system=PROMPTS(f"{brief.role}_system", **values),
            prompt=PROMPTS(brief.role, **values),
            kit=kit | {"mcp": job["mcp"] if brief.role == "coder" else []},
            max_steps=_MAX_STEPS,
            conversation=brief.conversation,
        ),
        context=context,
    )
    return Turn(
        commit=done["kit"]["commit"],
        said=done["answer"],
        gave_up=done["ended_by"] == "give_up",
        problem="The model refused the task." if done["outcome"] == "refused" else None,
        conversation=None if done["outcome"] in ("stuck", "refused") else done["conversation"],
    )


async def _with_whole_files(context: Context, job: Job, brief: Brief, room: int) -> Turn:
    repository = await context.services.repository(job["repo"])
    query = f"{job['description']}\n{brief.clues}"
    files = await repo_map.relevant_files(
        repository, brief.commit, query, brief.show, min(room * 3 // 5, _FILES_CHARS)
    )
    files = {path: text for path, text in files.items() if path not in brief.hide}
    values = await _common(context, job, brief, room)
    small = await is_small(context, brief.role)
    values |= {"tools": False, "layout": "", "files": files, "continued": False, "small": small}
    reply = await context.complete(
        brief.role,
        PROMPTS(brief.role, **values),
        system=PROMPTS(f"{brief.role}_system", **values),
        temperature=brief.temperature,
        max_output=_room_to_reply(files) if small else None,
    )
    expected = brief.expected or list(files)
    return unusable(reply, brief.commit) or await applied(repository, brief.commit, reply, expected)


def unusable(reply: Reply, commit: str) -> Turn | None:
    if reply.finish != "stop":
        cut = "The reply was cut off, so none of it was applied. Write less."
        return Turn(
            commit=commit, problem="The model refused the task." if reply.finish == "refusal" else cut
        )
    if reply.text.strip().startswith(_GIVE_UP):
        return Turn(commit=commit, said=reply.text.strip().removeprefix(_GIVE_UP).strip(), gave_up=True)
    return None


async def applied(repository: Repository, commit: str, reply: Reply, expected: Sequence[str]) -> Turn:
    try:
        return Turn(commit=await apply_whole(repository, commit, reply.text, expected=expected))
    except ToolError as error:
        return Turn(commit=commit, said=reply.text, problem=str(error))


def _room_to_reply(files: Mapping[str, str]) -> int:
    """A small model that runs on past the files is looping, and slowly."""
    return _SPARE_TOKENS + sum(map(len, files.values())) // CHARS_PER_TOKEN


@cache
def _act() -> Any:
    return act.build(_open_toolbox).compile()


@dataclass(frozen=True)
class _WithMore:
    coding: Toolbox
    more: Sequence[Tool]

    @property
    def tools(self) -> Sequence[Tool]:
        own = self.coding.tools
        return [*own, *(tool for tool in self.more if tool.name not in {each.name for each in own})]

    async def save(self) -> Json:
        return await self.coding.save()


async def _open_toolbox(context: Context, kit: Json) -> Toolbox:
    coding = await open_coding(context, kit)
    if not kit["mcp"]:
        return coding
    from doggedly.tools.mcp import mcp_tools

    return _WithMore(coding, await mcp_tools(context, kit["mcp"]))
