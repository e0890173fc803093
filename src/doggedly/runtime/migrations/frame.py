"""`Frame`, which an upgrade takes and returns to convert a stopped run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from doggedly.base.text import Json


@dataclass(frozen=True, kw_only=True)
class Frame:
    """Where one graph of a run has stopped: the outermost one, or a subgraph that a node has called.

    An upgrade changes `state` and `inputs`, and the step goes on with its questions, calls and effects.
    Or it returns `enter`, which drops the step.
    """

    state: Json
    next: list[str] = field(default_factory=list)
    """The nodes of the step. There are none if the graph has ended."""
    inputs: list[Json] = field(default_factory=list)
    """What each of those was sent, or the graph's own input if it has yet to start."""
    inner: list[Frame] = field(default_factory=list)
    """The subgraphs that the step has called, oldest first. Each is upgraded after this frame."""
    effects: list[Json] = field(default_factory=list)
    """The `name` and `outcome` of every effect that the run has begun."""
    notice: str = ""

    def enter(self, node: str, state: Json, notice: str) -> Frame:
        """Go on from this node in a new checkpoint. The `notice` tells the user why, in the run's log."""
        return Frame(state=state, next=[node], effects=self.effects, notice=notice)

    def converted(self, convert: Callable[[Json], Json]) -> Frame:
        """Apply a function to the state and to each input."""
        return replace(self, state=convert(self.state), inputs=[convert(each) for each in self.inputs])
