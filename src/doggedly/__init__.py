"""Agents on LangGraph that prove their work and survive being killed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from doggedly import testing
    from doggedly.base.errors import DoggedlyError
    from doggedly.judge.verdict import Finding, Verdict
    from doggedly.judge.verify import verify
    from doggedly.runtime.agent import Agent
    from doggedly.runtime.client.client import Client, run
    from doggedly.runtime.context import Context
    from doggedly.runtime.run import Budget, Event, Run

__all__ = [
    "Agent",
    "Budget",
    "Client",
    "Context",
    "DoggedlyError",
    "Event",
    "Finding",
    "Run",
    "Verdict",
    "run",
    "testing",
    "verify",
]

# Imported on first use, so that `doggedly --help` does not wait for LangGraph.
_MODULES = {
    "Agent": "runtime.agent",
    "Budget": "runtime.run",
    "Client": "runtime.client.client",
    "Context": "runtime.context",
    "DoggedlyError": "base.errors",
    "Event": "runtime.run",
    "Finding": "judge.verdict",
    "Verdict": "judge.verdict",
    "verify": "judge.verify",
    "Run": "runtime.run",
    "run": "runtime.client.client",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "testing":
            return import_module("doggedly.testing")
        if name not in _MODULES:
            raise AttributeError(f"module 'doggedly' has no attribute {name!r}")
        return getattr(import_module(f"doggedly.{_MODULES[name]}"), name)
