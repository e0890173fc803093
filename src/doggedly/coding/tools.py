"""The tools with which the planner, the tester, the coder and the reviewer work on a commit."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from doggedly.base.errors import ToolError
from doggedly.base.text import Json, clip, one_line
from doggedly.coding.workbench import Workbench
from doggedly.git.changes import FileChange
from doggedly.judge import protection
from doggedly.runtime.context import Context
from doggedly.tools.tool import Tool, Toolbox

_Ending = tuple[Callable[..., Awaitable[str]], str, str]

_NUMBERS = ("start", "end", "timeout")
_LISTS = ("tests", "outdated_tests", "packages")
_FLAGS = ("dev",)
_MAX_TEXT = 2_000_000
_MAX_ITEMS = 500


async def open_coding(context: Context, kit: Json) -> Toolbox:
    """Open a role's tools.

    `kit` has "repo", "tree", "commit", "environment" and "role". Nothing is touched before a call.
    """
    return _CodingToolbox(context, kit)


class _CodingToolbox:
    def __init__(self, context: Context, kit: Json) -> None:
        self._context = context
        self._bench = Workbench(context, kit)
        self._role: str = kit.get("role", "coder")
        self._in_repository = bool(kit.get("repo"))
        self._installs = bool(kit.get("installs"))
        self._read = {tuple(each) for each in kit.get("read", ())}

    @property
    def tools(self) -> Sequence[Tool]:
        bench = self._bench
        looking = [
            _tool(self.read_file, "Read a file's lines, or list a folder.", "path start? end?"),
            _tool(
                bench.search,
                "Find a regular expression in the files, or in those under path.",
                "pattern path?",
            ),
            _tool(
                self.ask_person,
                "Ask the person who gave the goal. Only for a decision that the code cannot settle.",
                "question",
                ordered=True,
            ),
        ]
        if self._role in ("planner", "reviewer"):
            return [*looking, _tool(bench.history, "The latest commits, of all files or of one.", "path?")]
        return [
            *looking,
            _tool(
                bench.edit_file, "Replace old, which must be unique.", "path old new", ordered=True, logs=True
            ),
            _tool(self.write_file, "Write a whole file.", "path content", ordered=True, logs=True),
            _tool(
                bench.run,
                "Run a shell command, with no network. timeout: seconds.",
                "command timeout?",
                ordered=True,
            ),
            *(_tool(*each, ordered=True, ends=True) for each in self._endings()),
        ]

    def _endings(self) -> list[_Ending]:
        endings: list[_Ending]
        if self._role == "tester":
            endings = [
                (
                    finish,
                    "The tests are ready. tests: ids of tests that were failing already and show the task.",
                    "summary tests?",
                ),
                (give_up, "No test could show this change.", "reason"),
            ]
        else:
            endings = [
                (
                    finish,
                    "The work is ready. summary: the whole change so far, and what the person should know. "
                    "outdated_tests: old tests that the task makes wrong, for the tester to update. "
                    "test_settings: why the task needs your change to how tests run; a person is asked.",
                    "summary outdated_tests? test_settings?",
                ),
                (
                    give_up,
                    "It cannot be done honestly. tests: ids of tests that contradict the task.",
                    "reason tests?",
                ),
            ]
        already = (
            already_done,
            "The code does what the task asks already, or the bug cannot be reproduced.",
            "evidence",
        )
        install = (
            add_dependency,
            "Have packages that the task needs installed, if a person agrees. Make it the last call of your "
            "reply. You carry on afterwards.",
            "packages reason dev?",
        )
        endings += [already] if self._in_repository else []
        return [*endings, *([install] if self._installs else [])]

    async def save(self) -> Json:
        return self._bench.kit | ({"read": sorted(map(list, self._read))} if self._read else {})

    async def read_file(self, path: str, start: int = 1, end: int = 0) -> str:
        text = await self._bench.read_file(path, start, end)
        self._read.add((path, start, end))
        return text

    async def write_file(self, path: str, content: str) -> str:
        result = await self._bench.write_file(path, content)
        new = FileChange(path=path.removeprefix("./"), old=None, new=content.encode(errors="replace"))
        if (
            self._role == "coder"
            and protection.coder_violations([new], frozen=())
            and protection.test_files([new], ())
        ):
            return f"{result} Only the tester writes tests, so this will not be kept."
        return result

    async def ask_person(self, question: str) -> str:
        whole = f"{clip(question, 6000)}\n\n" if one_line(question, 300) != question else ""
        answer = await self._context.ask(
            f"The {self._role} asks: {one_line(question, 300)}",
            detail=f"{whole}Give your answer as a note, with approve or with reject.",
        )
        verdict = "yes" if answer.approved else "no"
        return f"The person says: {answer.note}" if answer.note else f"The person says only {verdict}."


async def finish(summary: str, **_more: Any) -> str:
    """End the role's turn. As with the other endings, the loop reads the arguments."""
    return summary


async def give_up(reason: str, **_more: Any) -> str:
    return reason


async def add_dependency(reason: str, **_more: Any) -> str:
    return "A person is being asked."


async def already_done(evidence: str) -> str:
    return evidence


def names_in(value: Any) -> list[str]:
    """An argument that is a list of names, though a model may give one name bare."""
    items = [value] if isinstance(value, str) else value if isinstance(value, list) else []
    return [item.strip() for item in items[:_MAX_ITEMS] if isinstance(item, str) and item.strip()]


def _tool(
    function: Callable[..., Awaitable[str]],
    description: str,
    signature: str,
    *,
    ordered: bool = False,
    ends: bool = False,
    logs: bool = False,
) -> Tool:
    """Build a tool from a short signature. A generated schema would be longer, and every call pays for it."""
    names = signature.replace("?", "").split()
    required = [name for name in signature.split() if name in names]

    async def call(given: Json) -> str:
        usage = f"{function.__name__}({', '.join(signature.split())})"
        if unknown := [name for name in given if name not in names]:
            raise ToolError(f"There is no argument `{unknown[0]}`. Call {usage}.")
        if missing := [name for name in required if given.get(name) is None]:
            raise ToolError(f"`{missing[0]}` is missing. Call {usage}.")
        wanted = {name: value for name, value in given.items() if name in required or value not in (None, "")}
        return await function(**{name: _checked(name, value) for name, value in wanted.items()})

    properties = {name: _schema(name) for name in names}
    return Tool(
        name=function.__name__,
        description=description,
        parameters={"type": "object", "properties": properties, "required": required},
        call=call,
        ordered=ordered,
        ends=ends,
        logs=logs,
    )


def _schema(name: str) -> Json:
    if name in _LISTS:
        return {"type": "array", "items": {"type": "string"}}
    return {"type": "integer" if name in _NUMBERS else "boolean" if name in _FLAGS else "string"}


def _checked(name: str, value: Any) -> Any:
    if name in _LISTS or name in _FLAGS:
        return value
    if name in _NUMBERS:
        try:
            return int(float(value))
        except (TypeError, ValueError, OverflowError):
            raise ToolError(f"`{name}` must be a whole number.") from None
    if not isinstance(value, str):
        raise ToolError(f"`{name}` must be a string.")
    if len(value) > _MAX_TEXT:
        raise ToolError(f"`{name}` is longer than {_MAX_TEXT:,} characters. Do it in smaller parts.")
    return value
