"""The state of a `verify` run."""

from typing import TypedDict

from doggedly.core.run import Json
from doggedly.proof.verdict import Findings, Level


class VerifyStart(TypedDict):
    request: Json
    repo: str
    base: str
    commit: str
    notes: list[str]


class VerifyOutput(Findings):
    failure: str | None
    proof: Level
    repo: str
    base: str
    commit: str
    files: list[str]
    suite: Json | None
    sandbox: str
    access: list[str]
    notes: list[str]


class VerifyState(VerifyOutput):
    request: Json
