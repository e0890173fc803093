"""Graphs as Mermaid."""

from typing import Any

from doggedly.engine.registry import Registry, graph_of

LOOPS = ("fix", "act")


def mermaid(registry: Registry, name: str) -> str:
    """A user's agent with the name of a loop comes first."""
    is_loop = name in LOOPS and name not in registry.names()
    graph = _loop(name).compile() if is_loop else graph_of(registry.get(name))
    return str(graph.get_graph().draw_mermaid(with_styles=False))


def _loop(name: str) -> Any:
    from doggedly.loops.act import graph as act
    from doggedly.loops.fix import graph as fix
    from doggedly.tools.kit import open_kit

    return fix.build() if name == "fix" else act.build(open_kit)
