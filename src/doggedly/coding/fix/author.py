"""One turn of the tester or the coder: a tool loop, or for a model without tools one reply of whole files."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from doggedly.base.errors import ToolError, WindowOverflow
from doggedly.base.text import CHARS_PER_TOKEN, Json
from doggedly.coding import repo_map
from doggedly.coding.editing.whole_files import apply_whole
from doggedly.coding.excerpts import excerpts
from doggedly.coding.fix.state import FixState, model_role
from doggedly.coding.tools import open_coding
from doggedly.git.repository import Repository
from doggedly.judge.paths import is_test
from doggedly.models.model import Reply
from doggedly.runtime.context import Context
from doggedly.runtime.prompts import Prompts
from doggedly.tools import loop
from doggedly.tools.loop import ActInput
from doggedly.tools.tool import Tool, Toolbox

PROMPTS = Prompts("doggedly.coding.fix")

_MAX_STEPS = 100
_MAP_CHARS = 2500
_GUIDANCE_CHARS = 16_000
_EXCERPT_CHARS = 16_000
_FILES_CHARS = 200_000
_SPARE_TOKENS = 600
_IDLE_TURNS = 2
_GIVE_UP = "GIVE UP:"
_NO_FILE = (
    "You wrote no file. Code in a reply is not saved: call `write_file` or `edit_file`, and then `finish`."
)


@dataclass(frozen=True, kw_only=True)
class Turn:
    commit: str
    said: str = ""
    ended_by: str | None = None
    """The tool that ended it, with its `arguments`."""
    arguments: Json = field(default_factory=dict)
    problem: str | None = None
    """Why nothing of the reply could be used."""
    conversation: str | None = None
    update: FixState = field(default_factory=lambda: FixState())
    """What the loop must remember of it."""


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
    short: bool = False
    """Ask for little, and stop a reply that runs on."""


def all_hints(state: FixState) -> list[str]:
    return [*state["hints"], *state.get("steering", ())]


async def take_turn(context: Context, state: FixState, brief: Brief) -> Turn:
    profile = await context.services.gateway.info(model_role(state["job"], brief.role))
    room = profile.prompt_chars
    if profile.tools and state.get("idle", {}).get(brief.role, 0) < _IDLE_TURNS:
        return await _with_tools(context, state, brief, room)
    try:
        return await _with_whole_files(context, state, brief, room)
    except WindowOverflow:
        return await _with_whole_files(context, state, brief, room // 2)


async def _common(context: Context, state: FixState, brief: Brief, room: int) -> Json:
    job = state["job"]
    repository = await context.services.repository(job["repo"])
    rules = await repo_map.guidance(repository, job["base"], job["files"], min(room // 8, _GUIDANCE_CHARS))
    return {
        "job": job,
        "rules": rules,
        "room": room,
        "hints": all_hints(state),
        "short": brief.short,
        **brief.values,
    }


async def _with_tools(context: Context, state: FixState, brief: Brief, room: int) -> Turn:
    job, role = state["job"], brief.role
    repository = await context.services.repository(job["repo"])
    conversation = brief.conversation
    values = await _common(context, state, brief, room) | {"tools": True, "continued": bool(conversation)}
    values |= {"layout": "", "files": {}} if conversation else await _bearings(repository, state, brief, room)
    kit = {
        **(state.get("kits", {}).get(role, {}) if conversation else {}),
        "repo": job["repo"],
        "tree": job["name"],
        "commit": brief.commit,
        "environment": job["environment"],
        "role": role,
        "mcp": job["mcp"] if role == "coder" else [],
        "left_out": [],
        "installs": bool(job["suite"] and "options" in job),
    }
    done = await _act().ainvoke(
        ActInput(
            role=model_role(job, role),
            system=PROMPTS(f"{role}_system", **values),
            prompt=PROMPTS(role, **values),
            kit=kit,
            max_steps=_MAX_STEPS,
            conversation=conversation,
            heard=len(state.get("steering", ())),
        ),
        context=context,
    )
    kit = done["kit"]
    left_out = [
        f"Left out of the branch: {path}, which a command left behind." for path in kit.get("left_out", ())
    ]
    turn = Turn(
        commit=kit["commit"],
        said=done["answer"],
        ended_by=done["ended_by"],
        arguments=done["arguments"],
        problem="The model refused the task." if done["outcome"] == "refused" else None,
        conversation=None if done["outcome"] in ("stuck", "refused") else done["conversation"],
        update=FixState(
            kits=state.get("kits", {})
            | {role: {key: kit[key] for key in ("read", "partly_read") if key in kit}},
            notes=list(dict.fromkeys([*state["notes"], *left_out])),
            heard=done.get("heard", 0),
        ),
    )
    talked = done["outcome"] == "answered" and turn.commit == brief.commit and "```" in turn.said
    return await _from_words(repository, state, brief, turn) if talked else turn


async def _bearings(repository: Repository, state: FixState, brief: Brief, room: int) -> Json:
    """What earlier roles read. A map of the repository only takes its place."""
    job = state["job"]
    read = [*job.get("read", ()), *state.get("kits", {}).get("tester", {}).get("read", ())]
    wanted = [each for each in read if brief.role == "tester" or not is_test(each[0])]
    files = await excerpts(repository, brief.commit, wanted, job["files"], min(room // 8, _EXCERPT_CHARS))
    if files and (brief.role == "coder" or any(is_test(each[0]) for each in read)):
        return {"layout": "", "files": files}
    query = " ".join([job["description"], *job["files"]])
    return {
        "layout": await repo_map.overview(repository, brief.commit, query, min(room // 10, _MAP_CHARS)),
        "files": files,
    }


async def _from_words(repository: Repository, state: FixState, brief: Brief, turn: Turn) -> Turn:
    """A model with tools may put its work in the reply. If that keeps failing, it writes whole files."""
    with suppress(ToolError):
        commit = await apply_whole(repository, brief.commit, turn.said, expected=brief.expected)
        if commit != brief.commit:
            return replace(turn, commit=commit, said="")
    idle = state.get("idle", {})
    counted = FixState(idle=idle | {brief.role: idle.get(brief.role, 0) + 1})
    return replace(turn, problem=_NO_FILE, update=turn.update | counted)


async def _with_whole_files(context: Context, state: FixState, brief: Brief, room: int) -> Turn:
    job = state["job"]
    repository = await context.services.repository(job["repo"])
    query = f"{job['description']}\n{brief.clues}"
    files = await repo_map.relevant_files(
        repository, brief.commit, query, brief.show, min(room * 3 // 5, _FILES_CHARS)
    )
    files = {path: text for path, text in files.items() if path not in brief.hide}
    values = await _common(context, state, brief, room)
    values |= {"tools": False, "layout": "", "files": files, "continued": False}
    reply = await context.complete(
        model_role(job, brief.role),
        PROMPTS(brief.role, **values),
        system=PROMPTS(f"{brief.role}_system", **values),
        temperature=brief.temperature,
        max_output=_room_to_reply(files) if brief.short else None,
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
        return Turn(commit=commit, said=reply.text.strip().removeprefix(_GIVE_UP).strip(), ended_by="give_up")
    return None


async def applied(repository: Repository, commit: str, reply: Reply, expected: Sequence[str]) -> Turn:
    try:
        return Turn(commit=await apply_whole(repository, commit, reply.text, expected=expected))
    except ToolError as error:
        return Turn(commit=commit, said=reply.text, problem=str(error))


def _room_to_reply(files: Mapping[str, str]) -> int:
    """A weak model that runs on past the files is looping, and slowly."""
    return _SPARE_TOKENS + sum(map(len, files.values())) // CHARS_PER_TOKEN


@cache
def _act() -> Any:
    return loop.build(_open_toolbox).compile()


@dataclass(frozen=True)
class _WithMore:
    coding: Toolbox
    more: Sequence[Tool]

    @property
    def tools(self) -> Sequence[Tool]:
        return [*self.coding.tools, *self.more]

    async def save(self) -> Json:
        return await self.coding.save()


async def _open_toolbox(context: Context, kit: Json) -> Toolbox:
    coding = await open_coding(context, kit)
    if not kit["mcp"]:
        return coding
    from doggedly.tools.mcp import mcp_tools

    return _WithMore(coding, await mcp_tools(context, kit["mcp"], taken=[tool.name for tool in coding.tools]))
