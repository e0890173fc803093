"""Draws an agent's graph as a Mermaid diagram."""

from typing import Any

from doggedly.runtime.registry import Registry, graph_of

LOOPS = ("fix", "act")


def mermaid(registry: Registry, name: str) -> str:
    """Draw an agent, or a loop that agents run in their nodes. A user's agent of that name comes first."""
    is_loop = name in LOOPS and name not in registry.names()
    graph = _loop(name).compile() if is_loop else graph_of(registry.get(name))
    return str(graph.get_graph().draw_mermaid(with_styles=False))


def _loop(name: str) -> Any:
    from doggedly.coding.fix import graph as fix
    from doggedly.tools import loop
    from doggedly.tools.kit import open_kit

    return fix.build() if name == "fix" else loop.build(open_kit)
