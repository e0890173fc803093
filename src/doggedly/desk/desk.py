"""Reads the desk file, which defines the routes and what each may do, and the corrections kept beside it."""

import json
import os
import re
import tomllib
import unicodedata
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from doggedly.base.encoding import decode_file
from doggedly.base.errors import DoggedlyError
from doggedly.base.settings import Strict
from doggedly.base.text import Json, one_line, without_controls
from doggedly.base.validation import unknown
from doggedly.runtime.run import Priority

_MAX_CORRECTION_CHARS = 1000

PERSON = "person"
SENDER = "sender"
MAX_TICKET = 200_000
MAX_FIELD = 2000
SMALL_DESK = 12
"""Up to this many routes, a model is shown them all."""
_FOR_STAFF = {"description", "examples", "priority", "hand_over"}


def read_bytes(path: Path, max_megabytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(max_megabytes * 2**20 + 1)
    except OSError as error:
        raise DoggedlyError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(data) > max_megabytes * 2**20:
        raise DoggedlyError(f"{path} is over {max_megabytes} MB. Split it.")
    return data


def file_of(desk: Path) -> Path:
    """Name the file of corrected routes, kept apart so that the desk file stays as its owner wrote it."""
    return desk.with_suffix(".examples.jsonl")


def read_corrections(desk: Path) -> dict[str, str]:
    """Map each corrected ticket's text to its route. A later correction replaces an earlier one."""
    path = file_of(desk)
    if not os.path.exists(path):
        return {}
    found: dict[str, str] = {}
    for number, line in enumerate(decode_file(read_bytes(path, 50), str(path)).split("\n"), 1):
        try:
            example = json.loads(line) if line.strip() else None
            found |= {example["text"].strip(): example["route"].strip()} if example else {}
        except (ValueError, LookupError, TypeError, AttributeError):
            raise DoggedlyError(
                f'Line {number} of {path} is no example. Write it as {{"text": "…", "route": "…"}}.'
            ) from None
    return found


def add_corrections(desk: Path, corrections: Iterable[tuple[str, str]]) -> Path:
    """Append (text, route) corrections in one write, so that two people's lines do not mix."""
    path, known = file_of(desk), read_corrections(desk)
    wanted = {one_line(without_controls(text), _MAX_CORRECTION_CHARS): route for text, route in corrections}
    new = [{"text": text, "route": route} for text, route in wanted.items() if known.get(text) != route]
    try:
        with path.open("a+b", buffering=0) as file:
            file.seek(max(file.tell() - 1, 0))
            lead = b"" if file.read(1) in (b"", b"\n") else b"\n"
            file.write(lead + "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in new).encode())
    except OSError as error:
        raise DoggedlyError(f"Cannot write {path}: {error.strerror}. Make its folder writable.") from None
    return path


def label(text: str) -> str:
    """Normalise a name, so that `Refund.` equals `refund`, and `card arrival` equals `card_arrival`."""
    return "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold()))


class Route(Strict):
    description: str = ""
    examples: list[str] = Field([])
    instructions: str = ""
    tools: list[str] = Field([])
    mcp: list[str] = Field([])
    approve: list[str] = Field([])
    read_only: list[str] = Field([])
    docs: list[str] = Field([])
    hand_over: bool = False
    priority: Priority | None = None

    def kit(self, folder: str) -> Json:
        return self.model_dump(include={"tools", "mcp", "approve", "read_only"}) | {"folder": folder}


class Desk(Strict):
    routes: dict[str, Route] = Field(min_length=1, max_length=2000)
    instructions: str = ""
    person_reply: str = "Thank you. A person will look at this and get back to you."
    max_steps: int = Field(10, ge=1, le=1000)
    shortlist: int = Field(5, ge=2, le=200)
    ask_router: Literal["auto", "unsure", "always", "never"] = "auto"
    rank_by: Literal["meaning", "words"] = "meaning"
    min_similarity: float = Field(0, ge=0, le=1)
    check_replies: Literal["words", "model", "off"] = "words"
    docs: list[str] = Field([])
    fields: list[str] = Field([])
    trusted: dict[str, str] = Field({})
    """For arguments of tools, the field of the ticket that fills each in."""

    def route_called(self, text: str) -> str | None:
        return self._by_label.get(label(text))

    def hands_over(self, name: str) -> bool:
        return name == PERSON or self.routes[name].hand_over

    def documents(self, name: str, folder: str) -> list[str]:
        given = [*self.docs, *self.routes[name].docs]
        return list(dict.fromkeys(os.path.normpath(Path(folder, os.path.expanduser(each))) for each in given))

    @cached_property
    def _by_label(self) -> dict[str, str]:
        return {label(name): name for name in (*self.routes, PERSON)}

    @field_validator("trusted", mode="before")
    @classmethod
    def _by_the_same_name(cls, given: object) -> object:
        return {str(name): name for name in given} if isinstance(given, list) else given

    @field_validator("trusted", "fields")
    @classmethod
    def _as_labels(cls, given: dict[str, str] | list[str]) -> dict[str, str] | list[str]:
        return list(map(label, given)) if isinstance(given, list) else {k: label(v) for k, v in given.items()}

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
            if label(name) == PERSON and (name != PERSON or route.model_fields_set - _FOR_STAFF):
                raise ValueError(
                    f"`routes.{name}` is built in. Write it as `routes.{PERSON}`, "
                    "with only a `description`, `examples` and a `priority`"
                )
            if route.hand_over and (unused := route.model_fields_set - _FOR_STAFF):
                raise ValueError(
                    f"`routes.{name}` hands every ticket over, so it has no use for `{min(unused)}`"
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
        data = tomllib.loads(re.sub("\r\n?", "\n", decode_file(read_bytes(path, 20), str(path))))
        return _with_corrections(Desk.model_validate(data), path)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise DoggedlyError(f"{path} is not valid TOML: {error}. Mend that line.") from None
    except ValidationError as error:
        found = sorted(error.errors(), key=lambda one: one["type"] != "extra_forbidden")
        raise DoggedlyError(f"{path}: {' '.join(map(_explain, found[:5]))}") from None


def _with_corrections(desk: Desk, path: Path) -> Desk:
    """Add the corrections to the routes' examples, ahead of the others and the latest first."""
    data = desk.model_dump(exclude_unset=True)
    for text, said in read_corrections(path).items():
        if not (name := desk.route_called(said)):
            raise DoggedlyError(
                f"{file_of(path)} has an example of `{said}`, which is no route of {path.name}. "
                "Rename the route there too, or delete that line."
            )
        data["routes"].setdefault(name, {}).setdefault("examples", []).insert(0, text)
    return Desk.model_validate(data)


def _explain(found: Any) -> str:
    *table, last = [str(part) for part in found["loc"]] or [""]
    key = ".".join([*table, last])
    if found["type"] == "extra_forbidden":
        return f"`{key}`: {unknown('key', last, list((Route if table else Desk).model_fields))}"
    if key == "routes" and found["type"] != "too_long":
        return "`routes` needs a table for each route, such as [routes.refund]."
    fixes = {
        "list_type": f'must be a list. Write {last} = ["…"]',
        "dict_type": 'must be a list of names, or a table such as { argument = "field" }',
        "string_type": "must be text. Put it in quotes",
        "model_type": f"must be a table. Write [{key}] on a line of its own",
    }
    message = fixes.get(found["type"], found["msg"].removeprefix("Value error, "))
    return f"`{key}`: {message}." if key else f"{message}."
