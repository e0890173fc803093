"""Finding agents, and loading the user's own code from a `module:attribute` reference."""

import ast
import importlib
import importlib.util
import os
import sys
from collections.abc import Iterable
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from doggedly.base.errors import DoggedlyError
from doggedly.base.text import Json, digest
from doggedly.base.validation import unknown
from doggedly.runtime.agent import Agent
from doggedly.runtime.built_in import BUILT_IN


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


def load(reference: str, folder: Path) -> Any:
    """Import `module:attribute` or `path/file.py:name`, also searching `folder` as `python -m` would."""
    module, _, attribute = reference.rpartition(":")
    if not module or not attribute:
        raise DoggedlyError(f"`{reference}` does not name Python code. Write it as module:attribute.")
    file = Path(os.path.abspath(folder / module)) if module.endswith(".py") else None
    try:
        _add_to_path(file.parent if file else folder)
        loaded = _import_file(file, folder) if file else importlib.import_module(module)
    except (Exception, SystemExit) as error:
        raise DoggedlyError(
            f"Cannot import `{file.stem if file else module}` ({type(error).__name__}: {error}). "
            f"Mend it, install it, or put it in {file.parent if file else folder}."
        ) from None
    try:
        return reduce(getattr, attribute.split("."), loaded)
    except AttributeError:
        where = getattr(loaded, "__file__", None) or module
        raise DoggedlyError(f"{where} has no `{attribute}`. Check the name after the colon.") from None


def _add_to_path(folder: Path) -> None:
    if str(folder) not in sys.path:
        # Last, so that a stray file there cannot stand in for a library that we import later.
        sys.path.append(str(folder))
        importlib.invalidate_caches()


def _import_file(file: Path, folder: Path) -> ModuleType:
    """Imports a file as a part of its package if it has relative imports, and otherwise by its own name."""
    nodes = list(ast.walk(ast.parse(file.read_bytes())))
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom)]
    levels = max((node.level for node in imports), default=0)
    names = [node.module or "" for node in imports if not node.level]
    names += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    for parent in file.parents:  # a package needs no __init__.py to import itself by name
        if any(name.partition(".")[0] == parent.name for name in names):
            _add_to_path(parent.parent)
    top = file
    for level, parent in enumerate(file.parents[:-1], 1):
        if level > levels and not (parent / "__init__.py").exists():
            break
        top = parent
    _add_to_path(top.parent)
    _add_to_path(folder)
    top = top if levels else file
    name, *inner = file.with_name(file.stem).relative_to(top.parent).parts
    # The name may be that of a library, or of another graph's file in the same process.
    if "." in name or not _is_at(name, top):
        name = f"_{digest(str(top))[:12]}"
        if name not in sys.modules:
            _import_as(name, top)
    return importlib.import_module(".".join([name, *inner]))


def _is_at(name: str, path: Path) -> bool:
    try:
        spec = importlib.util.find_spec(name)
    except ValueError:  # a module that was made by hand, such as __main__
        return False
    places = [*(spec.submodule_search_locations or [spec.origin or ""])][:1] if spec else []
    return [Path(place).resolve() for place in places] == [path.resolve()]


def _import_as(name: str, path: Path) -> None:
    source, folders = (path / "__init__.py", [str(path)]) if path.is_dir() else (path, None)
    spec = importlib.util.spec_from_file_location(name, source, submodule_search_locations=folders)
    assert spec and spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        if source.exists():
            spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
