"""How much a model can read and write."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from doggedly.core.errors import ProviderError
from doggedly.core.ports.models import ModelInfo
from doggedly.core.settings import Settings

UNKNOWN_WINDOW = 32_768
_MAX_OUTPUT = 32_000
_SHORTEST_REPLY = 64


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What a profile or a server says of a model."""

    window: int = UNKNOWN_WINDOW
    max_output: int | None = None
    tools: bool = True
    thinks: bool = False
    parameters: int | None = None
    stops: tuple[str, ...] = ()
    """The texts at which the server ends a reply, unless a request names others."""
    fixed: bool = False
    """The `window` setting has been applied already, as far as the model allows."""
    truncates: bool = False
    """The server cuts a long prompt without a word, so we must refuse it ourselves."""


def from_profile(profile: Mapping[str, Any], window: int = UNKNOWN_WINDOW) -> Limits:
    return Limits(
        window=profile.get("max_input_tokens") or window,
        max_output=profile.get("max_output_tokens"),
        tools=profile.get("tool_calling", True),
        thinks=profile.get("reasoning_output", False),
    )


def effort_levels(profile: Mapping[str, Any] | None) -> Sequence[str] | None:
    """None for a model that is unknown, or that thinks and whose levels are."""
    if not profile:
        return None
    levels: Sequence[str] | None = profile.get("reasoning_effort_levels")
    return levels or (None if profile.get("reasoning_output") else ())


def model_info(name: str, limits: Limits, settings: Settings) -> ModelInfo:
    """The user's settings win, but half of the window always stays for the prompt."""
    window = limits.window if limits.fixed else settings.window or limits.window
    wanted = settings.max_output_tokens or min(window // 4, _MAX_OUTPUT)
    max_output = min(wanted, limits.max_output or wanted, window // 2)
    return ModelInfo(
        name=name,
        window=window,
        max_output=max_output,
        tools=limits.tools,
        thinks=limits.thinks,
        parameters=limits.parameters,
    )


def room_for_reply(info: ModelInfo, prompt_tokens: int, wanted: int) -> int:
    room = info.window - prompt_tokens
    if room < min(wanted, _SHORTEST_REPLY):
        raise ProviderError(
            "shrink",
            f"The prompt, about {prompt_tokens:,} tokens, does not fit the {info.window:,}-token window "
            f"of {info.name}. Send less, or use a model or a `window` setting that is larger.",
        )
    return min(wanted, room)
