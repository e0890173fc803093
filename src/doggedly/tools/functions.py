"""The user's typed Python functions and LangChain tools, as tools."""

import asyncio
import inspect
import re
import threading
import typing
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic_core import to_json

from doggedly.base.errors import DoggedlyError, ToolError, ToolUnanswered
from doggedly.base.host import TRACED
from doggedly.base.text import Json
from doggedly.base.validation import explain, unknown
from doggedly.runtime.registry import load
from doggedly.tools.tool import Tool

Run = Callable[[Json], Awaitable[Any]]


def load_tools(reference: str, folder: Path, timeout: float) -> list[Tool]:
    """Load the function, the LangChain tool or the list of them that `reference` names."""
    found = load(reference, folder)
    try:
        return [_tool(one, timeout) for one in (found if isinstance(found, list | tuple) else [found])]
    except Exception as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise DoggedlyError(
            f"`{reference}` cannot be a tool: {cause}. "
            "Name a function whose arguments have types that JSON can hold, or a LangChain tool."
        ) from None


def safe_name(name: str) -> str:
    """Make a tool name that every provider accepts."""
    return re.sub(r"[^a-zA-Z0-9_-]", "_", name)[:64]


def _tool(source: Any, timeout: float) -> Tool:
    if isinstance(source, BaseTool):
        name, description, marks = source.name, source.description, source.metadata or {}
        parameters, run = _from_langchain(source)
    elif callable(source) and hasattr(source, "__name__") and not isinstance(source, type):
        name, description = source.__name__, inspect.getdoc(source) or source.__name__.replace("_", " ")
        marks = getattr(source, "__dict__", {})
        parameters, run = _from_function(source)
    else:
        raise TypeError(f"it is a {type(source).__name__}")

    async def call(arguments: Json) -> str:
        deadline = asyncio.timeout(timeout)
        try:
            async with deadline:
                result = await run(arguments)
            return result if isinstance(result, str) else to_json(result, serialize_unknown=True).decode()
        except ToolError:
            raise
        except (Exception, SystemExit) as error:
            if deadline.expired():
                raise ToolUnanswered(f"No result in {timeout:g} seconds. It may still take effect.") from None
            raise ToolError(f"{type(error).__name__}: {error}") from None

    return Tool(
        name=safe_name(name),
        description=description,
        parameters={**parameters, "additionalProperties": False},
        call=call,
        approve=bool(marks.get("approve")),
        once=not marks.get("read_only"),
    )


def _from_langchain(tool: BaseTool) -> tuple[Json, Run]:
    parameters = convert_to_openai_tool(tool)["function"]["parameters"]

    async def run(arguments: Json) -> Any:
        _refuse_unknown(arguments, list(parameters["properties"]))
        # No callbacks: a tool that runs a chain of its own must not join the graph's stream.
        return await tool.ainvoke(arguments, {"callbacks": []})

    return parameters, run


def _from_function(function: Callable[..., Any]) -> tuple[Json, Run]:
    hints = typing.get_type_hints(function, include_extras=True)
    named = [
        parameter
        for parameter in inspect.signature(function).parameters.values()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]
    # Aliased, because an argument may be called `schema` or `_id`, which a field may not.
    fields: dict[str, Any] = {
        f"p{number}": (
            hints.get(p.name, Any),
            Field(... if p.default is p.empty else p.default, alias=p.name),
        )
        for number, p in enumerate(named)
    }
    config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)
    model: type[BaseModel] = create_model("Arguments", __config__=config, **fields)

    async def run(arguments: Json) -> Any:
        _refuse_unknown(arguments, [p.name for p in named])
        try:
            checked = model.model_validate(arguments)
        except ValidationError as error:
            raise ToolError(explain(error, model)) from None
        values = {p.name: getattr(checked, field) for p, field in zip(named, fields, strict=True)}
        positional = [values.pop(p.name) for p in named if p.kind is p.POSITIONAL_ONLY]
        if inspect.iscoroutinefunction(function):
            return await function(*positional, **values)
        result = await _in_thread(lambda: function(*positional, **values))
        return await result if inspect.isawaitable(result) else result

    return convert_to_openai_tool(model)["function"]["parameters"], run


def _refuse_unknown(arguments: Json, known: list[str]) -> None:
    for name in arguments:
        if name not in known:
            raise ToolError(unknown("argument", name, known) if known else "This tool takes no arguments.")


async def _in_thread(work: Callable[[], Any]) -> Any:
    """Run `work` in a daemon thread, which, unlike a pool's, lets Ctrl-C end the process if it hangs."""
    future: Future[Any] = Future()

    def run() -> None:
        TRACED.set(True)
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(ToolError(f"{type(error).__name__}: {error}"))

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)


def check_tools(references: Sequence[str], approve: Sequence[str], folder: Path) -> None:
    """Raises DoggedlyError for a tool that does not load, or a name in `approve` that no tool has."""
    names = [tool.name for reference in references for tool in load_tools(reference, folder, timeout=1)]
    for name in approve:
        if safe_name(name.rpartition(":")[2]) not in names:
            raise DoggedlyError(f"`approve`: {unknown('tool', name, names or ['none yet'])}")
