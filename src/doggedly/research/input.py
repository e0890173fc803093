"""What `research` takes, and what is checked before a run exists."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from doggedly.base.settings import Strict
from doggedly.base.text import Json
from doggedly.base.validation import unknown
from doggedly.documents.document import SEARCH_SERVICES
from doggedly.research.state import ResearchState

if TYPE_CHECKING:
    from doggedly.runtime.context import Context

SIGNATURE = "Code found each quote in its source."
"""Every report has these words, in every format and from every release."""


def asked(request: Json) -> str:
    """Join the question, the user's notes and the follow-ups, for a prompt."""
    notes = [f"The user's note: {note}" for note in request.get("guidance", ())]
    follow_ups = [f"Follow-up {n}: {text}" for n, text in enumerate(request.get("follow_ups", ()), 1)]
    return "\n".join([request["question"], *notes, *follow_ups])


def latest(request: Json) -> str:
    return str([request["question"], *request.get("follow_ups", ())][-1])


def with_note(request: Json, note: str) -> Json:
    return request | {"guidance": [*request.get("guidance", ()), note]} if note.strip() else request


def followed_up(state: ResearchState) -> Json:
    """Add a follow-up to the request. Each turn may take as many steps and rounds as the first."""
    request = state["request"]
    each = request.get("each_turn") or {key: request[key] for key in ("max_steps", "rounds")}
    return request | {
        "follow_ups": [*request.get("follow_ups", ()), state["follow_up"]],
        "each_turn": each,
        "earlier_results": len(state["results"]),
        "max_steps": len(state["plan"]) + each["max_steps"],
        "rounds": state["round"] + bool(state["plan"]) + each["rounds"],
    }


class ResearchInput(Strict):
    question: str = Field(max_length=20_000)
    docs: list[str] = Field([], max_length=10_000)
    urls: list[str] = Field([], max_length=200)
    search: str | None = None
    max_steps: int = Field(10, ge=1, le=500)
    rounds: int = Field(2, ge=0, le=20)  # of looking for gaps
    passages: int = Field(5, ge=1, le=50)  # read from each search or page
    jobs: int = Field(8, ge=1, le=64)
    planner: Literal["auto", "model", "code"] = "auto"
    approve_plan: bool = False
    on_error: Literal["skip", "abort"] = "skip"
    step_retries: int = Field(3, ge=0, le=10)
    step_timeout: float = Field(300, gt=0)
    out: str | None = None  # where the command line writes the report
    embed_all: bool = False
    allow_private: bool = False
    allow_hosts: list[str] = Field([], max_length=200)

    @field_validator("question")
    @classmethod
    def _has_words(cls, question: str) -> str:
        if not re.search(r"\w", question):
            raise ValueError("it has no words; say what to find out")
        return question.strip()

    @field_validator("docs")
    @classmethod
    def _exist(cls, paths: list[str]) -> list[str]:
        for path in paths:
            if "://" in path:
                raise ValueError(f"{path} is an address; give it with --url")
            if not os.path.exists(os.path.expanduser(path)):
                raise ValueError(f"there is no file or folder `{path}`; check the path")
        return list(dict.fromkeys(os.path.abspath(os.path.expanduser(path)) for path in paths))

    @field_validator("out")
    @classmethod
    def _can_be_written(cls, out: str | None) -> str | None:
        if out is None:
            return None
        path = Path(os.path.abspath(os.path.expanduser(out)))
        nearest = next(place for place in (path, *path.parents) if os.path.exists(place))
        if nearest.is_dir() == (nearest == path) or not os.access(nearest, os.W_OK):
            raise ValueError(f"{out} cannot be written; name a file in a folder that you can write to")
        if path.suffix.lower() in (".pdf", ".docx"):
            raise ValueError(f"a report cannot be written as {path.suffix}; use .md, .html or .json")
        return str(path)

    @field_validator("urls")
    @classmethod
    def _are_web_addresses(cls, urls: list[str]) -> list[str]:
        for url in urls:
            parts = urlsplit(url.strip())
            if parts.scheme not in ("http", "https") or not parts.hostname:
                raise ValueError(
                    f"{url} does not start with http:// or https://; give local files with --docs"
                )
            if parts.password:
                raise ValueError(
                    "an address holds a password, which the run would store; save the page instead"
                )
        return list(dict.fromkeys(url.strip() for url in urls))

    @field_validator("allow_hosts")
    @classmethod
    def _are_hosts(cls, hosts: list[str]) -> list[str]:
        for host in hosts:
            if not re.fullmatch(r"([\w.-]+|\[[\da-fA-F:.]+\])(:\d{1,5})?", host):
                raise ValueError(f"`{host}` is not a host; write it as wiki.example or wiki.example:8080")
        return [host.lower() for host in hosts]

    @field_validator("search")
    @classmethod
    def _is_a_service(cls, name: str | None) -> str | None:
        if name is not None and name.lower() not in SEARCH_SERVICES:
            raise ValueError(unknown("search service", name, list(SEARCH_SERVICES)))
        return name and name.lower()

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if not (self.docs or self.urls or self.search):
            raise ValueError("there is nothing to read; give --docs PATH, --url URL or --search NAME")
        return self

    @model_validator(mode="after")
    def _spares_the_documents(self) -> Self:
        if self.out and os.path.realpath(self.out) in map(os.path.realpath, self.docs):
            raise ValueError(f"the report would overwrite {self.out}, which is a source; give another --out")
        out = Path(os.path.realpath(self.out)) if self.out else None
        among = out and any(out.is_relative_to(os.path.realpath(path)) for path in self.docs)
        if out and among and out.is_file() and not _is_a_report(out):
            raise ValueError(
                f"the report would overwrite {self.out}, one of your documents; give another --out"
            )
        return self


def _is_a_report(path: Path) -> bool:
    try:
        content = path.read_bytes()
    except OSError:
        return False
    return not content or SIGNATURE.encode() in content


async def prepare(request: Json, context: Context) -> Json:
    fetches = bool(request["urls"] or request["allow_hosts"])
    context.services.sources.check(service=request["search"], fetches=fetches)
    return {"request": request}
