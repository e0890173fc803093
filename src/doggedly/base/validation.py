"""Checking what users write, with findings as one sentence that names each key and its fix."""

import os
from difflib import get_close_matches
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError

from doggedly.base.errors import DoggedlyError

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
    """Word the error for an unknown name, with the nearest known one or else all of them."""
    close = get_close_matches(name, known, n=1)
    hint = f"Did you mean `{close[0]}`?" if close else f"Choose from: {', '.join(known)}."
    return f"There is no {kind} `{name}`. {hint}"


def _require_text(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty; say what you want done")
    return text


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))


Words = Annotated[str, Field(max_length=200_000), AfterValidator(_require_text)]
"""A person's request."""
AbsolutePath = Annotated[str, Field(min_length=1, max_length=4096), AfterValidator(_absolute)]
"""A path that is made absolute, so that a run can be resumed from any folder."""
OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
"""Lets a variable or a settings file give a list as one string."""
