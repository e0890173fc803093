"""Finding agents: those passed in, the built-in ones, entry points and `module:attribute`."""

import importlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from doggedly.base.errors import DoggedlyError
from doggedly.base.text import Json
from doggedly.base.validation import unknown
from doggedly.runtime.agent import Agent
from doggedly.runtime.built_in import BUILT_IN
from doggedly.runtime.loading import load


class Registry:
    def __init__(self, agents: Iterable[Agent] = ()) -> None:
        self._given: dict[str, Agent] = {}
        for agent in agents:
            if not isinstance(agent, Agent):
                raise DoggedlyError("`agents` takes Agent objects: doggedly.Agent(name=…, build=…).")
            if agent.name in (*BUILT_IN, *self._given):
                raise DoggedlyError(
                    f"There is already an agent called `{agent.name}`. Give yours another name."
                )
            self._given[agent.name] = agent

    def names(self) -> list[str]:
        return list(dict.fromkeys([*BUILT_IN, *self._given, *_entry_points()]))

    def get(self, name: str, folder: Path | None = None) -> Agent:
        if name in self._given:
            return self._given[name]
        if name in BUILT_IN:
            return _as_agent(importlib.import_module(f"doggedly.{BUILT_IN[name].module}").AGENT, name)
        if reference := name if ":" in name else _entry_points().get(name):
            return _as_agent(load(reference, folder or Path.cwd()), name)
        raise DoggedlyError(
            f"{unknown('agent', name, self.names())} "
            "Name your own as module:attribute, or pass it to Client(agents=[…])."
        )

    def installed(self, name: str) -> Agent | None:
        """Return the agent, or None for a `module:attribute`, which merely looking at a run never imports."""
        try:
            return None if ":" in name else self.get(name)
        except DoggedlyError:
            return None


def _entry_points() -> dict[str, str]:
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group="doggedly.agents")}


def _as_agent(found: Any, name: str) -> Agent:
    if isinstance(found, Agent):
        return found
    is_graph = hasattr(found, "add_node") or hasattr(found, "channels")
    if not is_graph and not callable(found):
        raise DoggedlyError(f"`{name}` must be an Agent, a LangGraph graph, or a function that returns one.")
    graph = graph_of(Agent(name=name, build=(lambda: found) if is_graph else found))
    converses = "messages" in graph.channels
    return Agent(name=name, build=lambda: graph, reply=_as_message if converses else None)


def _as_message(text: str) -> Json:
    return {"messages": [{"role": "user", "content": text}]}


def graph_of(agent: Agent) -> Any:
    """The agent's graph, compiled. One that the user compiled keeps all but its checkpointer."""
    try:
        graph: Any = agent.build()
        return graph.compile() if hasattr(graph, "add_node") else graph.copy({"checkpointer": None})
    except DoggedlyError:
        raise
    except Exception as error:
        raise DoggedlyError(
            f"The agent `{agent.name}` did not build ({type(error).__name__}: {error}). "
            "Its `build` takes no arguments and returns a valid StateGraph."
        ) from None
