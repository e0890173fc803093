"""How much a model can read and write, and what that costs. The price list ships with genai-prices."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from doggedly.base.errors import ProviderError
from doggedly.base.settings import Settings
from doggedly.models.model import ModelInfo, Tokens
from doggedly.models.names import PROVIDERS, Name

UNKNOWN_WINDOW = 32_768
_MAX_OUTPUT = 32_000
_SHORTEST_REPLY = 64

# Nobody serves these on their own machine, so behind any endpoint they are a provider's.
_CLOSED_MODELS = {
    "claude-": "anthropic",
    "gemini-": "google",
    "anthropic/": "openrouter",
    "google/gemini": "openrouter",
}
# What a write to the cache costs, in input prices. Every provider that charges for it uses these rates.
_CACHE_WRITE = 1.25
_CACHE_WRITE_1H = 2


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
    """List the efforts that a model takes. Returns None if it, or a thinking one's levels, are unknown."""
    if not profile:
        return None
    levels: Sequence[str] | None = profile.get("reasoning_effort_levels")
    return levels or (None if profile.get("reasoning_output") else ())


def model_info(name: str, limits: Limits, settings: Settings) -> ModelInfo:
    """Apply the user's settings to a model's limits. Half of the window always stays for the prompt."""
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


def cost(name: Name, tokens: Tokens, settings: Settings) -> float | None:
    if not (price := settings.prices.get(str(name))):
        return _listed_cost(name, tokens, settings)
    cached = price.input if price.cached is None else price.cached
    fresh: float = tokens.input - tokens.cache_read - tokens.cache_write
    if brief := tokens.cache_write - tokens.cache_write_1h:
        fresh += brief * _cache_write_rate(name, settings)
    fresh += tokens.cache_write_1h * _CACHE_WRITE_1H
    return (fresh * price.input + tokens.cache_read * cached + tokens.output * price.output) / 1e6


def _cache_write_rate(name: Name, settings: Settings) -> float:
    plain = _listed_cost(name, Tokens(input=1), settings)
    written = _listed_cost(name, Tokens(input=1, cache_write=1), settings)
    return written / plain if plain and written else _CACHE_WRITE


def _listed_cost(name: Name, tokens: Tokens, settings: Settings) -> float | None:
    if not (price_list := _price_list(name, settings)):
        return None

    from genai_prices import Usage, calc_price

    usage = Usage(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
        cache_write_1h_tokens=tokens.cache_write_1h,
    )
    for model in filter(None, (name.model, name.base_model)):
        with suppress(LookupError, ValueError):
            return float(calc_price(usage, model, provider_id=price_list).total_price)
    return None


def _price_list(name: Name, settings: Settings) -> str | None:
    if name.provider not in ("openai", "deepseek"):
        return PROVIDERS[name.provider].price_list if name.provider in PROVIDERS else None
    # These two clients also reach other providers, and servers of the user's own.
    host = urlsplit(settings.endpoints.get(name.provider) or settings.base_url or "").hostname
    for known in PROVIDERS.values():
        if host and known.price_list and urlsplit(known.url).hostname == host:
            return known.price_list
    for start, price_list in _CLOSED_MODELS.items():
        if name.model.startswith(start):
            return price_list
    # The list would match these to a hosted price, but they name weights on the user's own server.
    return None if name.model.startswith("gpt-oss") or ":" in name.model else name.provider
