"""What a call cost. The price list ships with genai-prices: nothing is fetched."""

from contextlib import suppress
from urllib.parse import urlsplit

from doggedly.core.ports.models import Tokens
from doggedly.core.settings import Settings
from doggedly.models.names import PROVIDERS, Name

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
