"""Pydantic's findings as one sentence that names each key and its fix."""

from difflib import get_close_matches
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from doggedly.core.errors import DoggedlyError

M = TypeVar("M", bound=BaseModel)


def parse(model: type[M], data: Any, what: str) -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise DoggedlyError(f"{what}: {explain(error, model)}") from None


def explain(error: ValidationError, model: type[BaseModel]) -> str:
    problems = []
    for found in error.errors()[:5]:
        key = ".".join(map(str, found["loc"]))
        if found["type"] == "extra_forbidden" and len(found["loc"]) == 1:
            problems.append(unknown("key", key, list(model.model_fields)))
        elif found["type"] == "missing":
            problems.append(f"`{key}` is missing; add it.")
        else:
            message = found["msg"].removeprefix("Value error, ").rstrip(".")
            problems.append(f"`{key}`: {message}." if key else f"{message}.")
    return " ".join(problems)


def unknown(kind: str, name: str, known: list[str]) -> str:
    close = get_close_matches(name, known, n=1)
    hint = f"Did you mean `{close[0]}`?" if close else f"Choose from: {', '.join(known)}."
    return f"There is no {kind} `{name}`. {hint}"
