"""Reads the context and the data classes that a user's graph brings with it."""

import dataclasses
import enum
import sys
import sysconfig
from typing import Any

from pydantic import BaseModel, PydanticUserError, TypeAdapter, ValidationError

from doggedly.base.errors import DoggedlyError
from doggedly.base.text import Json
from doggedly.base.validation import explain, unknown
from doggedly.runtime.agent import Agent
from doggedly.runtime.context import Context

_LIBRARIES = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})


def own_context(graph: Any, given: Json | None) -> Any:
    """The graph's `context_schema`, filled in. None if it takes doggedly's Context."""
    schema = graph.context_schema
    if schema is Context and given:
        raise DoggedlyError("This graph's context is doggedly's own. Leave --context out.")
    if schema in (None, Context):
        return given or None
    values = given or {}
    fields = [name for kind in schema.__mro__ for name in getattr(kind, "__annotations__", {})]
    for name in values.keys() - fields:
        raise DoggedlyError(f"The graph's context: {unknown('key', name, fields)}")
    try:
        return TypeAdapter(schema).validate_python(values)
    except ValidationError as error:
        raise DoggedlyError(f"The graph's context (--context JSON): {explain(error, BaseModel)}") from None
    except PydanticUserError:
        pass  # it has a type that Pydantic cannot check
    try:
        return schema(**values)
    except TypeError as error:
        raise DoggedlyError(f"The graph's context (--context JSON) cannot be made: {error}.") from None


def own_classes(agent: Agent) -> set[tuple[str, ...]]:
    """The data classes that the user's code defines or imports, which may be rebuilt from a checkpoint."""
    packages = {name.partition(":")[0].partition(".")[0] for name in (agent.name, agent.build.__module__)}
    found: set[tuple[str, ...]] = set()
    for name, module in list(sys.modules.items()):
        package, names = name.partition(".")[0], getattr(module, "__dict__", {})
        is_own = name == "__main__" or not is_library(names.get("__file__") or _LIBRARIES[0])
        if package != "doggedly" and (is_own or package in packages):
            found |= {(kind.__module__, kind.__name__) for kind in list(names.values()) if _holds_data(kind)}
    return found


def is_library(file: str | None) -> bool:
    return (file or "").startswith(_LIBRARIES)


def _holds_data(kind: Any) -> bool:
    return isinstance(kind, type) and (
        issubclass(kind, BaseModel | enum.Enum | tuple) or dataclasses.is_dataclass(kind)
    )
