"""What a script sees and says, whatever the protocol."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

Json = dict[str, Any]


@dataclass(frozen=True)
class Say:
    text: str = ""
    tool_calls: Sequence[tuple[str, Json | str]] = ()
    finish: Literal["stop", "length", "refusal"] = "stop"
    delay: float = 0
    usage: tuple[int, int] | None = None
    """Input and output tokens. By default, one for four characters."""
    pace: float = 0
    """Seconds between the events of a stream."""
    breaks: bool = False
    """The stream ends, as if whole, before its last events."""
    extra: Json = field(default_factory=dict)
    """More fields for the message of a chat completion."""
    same_ids: bool = False
    commentary: str = ""
    """What the Responses API sends before the final answer."""
    ending: str | None = None
    """The provider's own word for how the reply ended, in place of the one for `finish`."""
    then: str | bytes | None = None
    """An event with which the stream ends, before its last events."""


@dataclass(frozen=True)
class Fail:
    status: int
    message: str = "scripted failure"
    code: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    delay: float = 0
    body: Json | str | bytes | None = None
    """Sent in place of the protocol's error. With status 200, any reply at all."""


@dataclass(frozen=True)
class Turn:
    role: str
    """system, user, assistant or tool."""
    text: str
    tool_calls: Sequence[tuple[str, Json]] = ()


@dataclass(frozen=True)
class Seen:
    """A request, whatever its protocol."""

    protocol: str
    model: str
    system: str
    messages: list[Turn]
    """Without the system prompt."""
    tools: list[str]
    schema: Json | None
    """Also when it came in the system prompt."""
    body: Json
    headers: dict[str, str]

    @property
    def last(self) -> str:
        return self.messages[-1].text

    @property
    def text(self) -> str:
        """The whole prompt."""
        return "\n".join([self.system, *(turn.text for turn in self.messages)])
