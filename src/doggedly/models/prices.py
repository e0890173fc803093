"""What a call cost. The price list ships with genai-prices: nothing is fetched."""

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


def cost(name: Name, tokens: Tokens, settings: Settings) -> float | None:
    if price := settings.prices.get(str(name)):
        cached = price.input if price.cached is None else price.cached
        fresh = tokens.input - tokens.cache_read
        return (fresh * price.input + tokens.cache_read * cached + tokens.output * price.output) / 1e6
    if not (price_list := _price_list(name, settings)):
        return None

    from genai_prices import Usage, calc_price

    usage = Usage(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
    )
    try:
        return float(calc_price(usage, name.model, provider_id=price_list).total_price)
    except (LookupError, ValueError):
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
