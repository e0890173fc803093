"""Agents on LangGraph that prove their work and survive being killed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from doggedly import testing
    from doggedly.client.blocking import run
    from doggedly.client.client import Client
    from doggedly.core.agent import Agent
    from doggedly.core.context import Context
    from doggedly.core.errors import DoggedlyError
    from doggedly.core.run import Budget, Event, Run

__all__ = ["Agent", "Budget", "Client", "Context", "DoggedlyError", "Event", "Run", "run", "testing"]

# Imported on first use, so that `doggedly --help` does not wait for LangGraph.
_MODULES = {
    "Agent": "core.agent",
    "Budget": "core.run",
    "Client": "client.client",
    "Context": "core.context",
    "DoggedlyError": "core.errors",
    "Event": "core.run",
    "Run": "core.run",
    "run": "client.blocking",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "testing":
            return import_module("doggedly.testing")
        if name not in _MODULES:
            raise AttributeError(f"module 'doggedly' has no attribute {name!r}")
        return getattr(import_module(f"doggedly.{_MODULES[name]}"), name)
