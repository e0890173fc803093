"""The desk file: the routes, and what each may do."""

import os
import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from doggedly.agents.triage.files import read_text
from doggedly.core.errors import DoggedlyError
from doggedly.core.run import Json
from doggedly.core.settings import Strict
from doggedly.core.validation import unknown

PERSON = "person"
MAX_TICKET = 200_000
_DESCRIBING = {"description", "examples"}


def label(text: str) -> str:
    """`Refund.` and `refund` are one label, as are `card arrival` and `card_arrival`."""
    return "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold()))


class Route(Strict):
    description: str = ""
    examples: list[str] = Field([])
    instructions: str = ""
    tools: list[str] = Field([])
    mcp: list[str] = Field([])
    approve: list[str] = Field([])
    read_only: list[str] = Field([])

    def kit(self, folder: str) -> Json:
        return self.model_dump(include={"tools", "mcp", "approve", "read_only"}) | {"folder": folder}


class Desk(Strict):
    routes: dict[str, Route] = Field(min_length=1, max_length=2000)
    instructions: str = ""
    person_reply: str = "Thank you. A person will look at this and get back to you."
    max_steps: int = Field(10, ge=1, le=1000)
    shortlist: int = Field(5, ge=2, le=200)
    ask_router: Literal["auto", "unsure", "always"] = "auto"
    min_similarity: float = Field(0, ge=0, le=1)

    @model_validator(mode="after")
    def _routes_differ(self) -> Self:
        seen: dict[str, str] = {}
        for name, route in self.routes.items():
            if not label(name):
                raise ValueError(f"The route `{name}` has no letter or digit in its name. Rename it")
            if seen.setdefault(label(name), name) != name:
                raise ValueError(
                    f"`routes.{name}` and `routes.{seen[label(name)]}` read the same. Rename one"
                )
            if label(name) == PERSON and (name != PERSON or route.model_fields_set - _DESCRIBING):
                raise ValueError(
                    f"`routes.{name}` is built in. Write it as `routes.{PERSON}`, "
                    "with only a `description` and `examples`"
                )
            if not route.description.strip() and not route.examples:
                raise ValueError(f"`routes.{name}` has no `description` and no `examples`. Add one of them")
        return self


def read_desk(path: Path) -> Desk:
    if not os.path.exists(path):
        raise DoggedlyError(
            f"There is no desk file at {path}. Name one with --desk. It has a table for each route, "
            'such as [routes.refund] with description = "The customer wants money back".'
        )
    try:
        return Desk.model_validate(tomllib.loads(re.sub("\r\n?", "\n", read_text(path, 20))))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise DoggedlyError(f"{path} is not valid TOML: {error}. Mend that line.") from None
    except ValidationError as error:
        found = sorted(error.errors(), key=lambda one: one["type"] != "extra_forbidden")
        raise DoggedlyError(f"{path}: {' '.join(map(_explain, found[:5]))}") from None


def _explain(found: Any) -> str:
    *table, last = [str(part) for part in found["loc"]] or [""]
    key = ".".join([*table, last])
    if found["type"] == "extra_forbidden":
        return f"`{key}`: {unknown('key', last, list((Route if table else Desk).model_fields))}"
    if key == "routes" and found["type"] != "too_long":
        return "`routes` needs a table for each route, such as [routes.refund]."
    fixes = {
        "list_type": f'must be a list. Write {last} = ["…"]',
        "string_type": "must be text. Put it in quotes",
        "model_type": f"must be a table. Write [{key}] on a line of its own",
    }
    message = fixes.get(found["type"], found["msg"].removeprefix("Value error, "))
    return f"`{key}`: {message}." if key else f"{message}."
