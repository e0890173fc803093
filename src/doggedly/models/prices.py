"""What a call cost. The price list ships with genai-prices: nothing is fetched."""

from doggedly.core.ports.models import Tokens
from doggedly.core.settings import Settings
from doggedly.models.names import HOSTED, Name


def cost(name: Name, tokens: Tokens, settings: Settings) -> float | None:
    if price := settings.prices.get(str(name)):
        return (tokens.input * price.input + tokens.output * price.output) / 1e6
    # The list would match these to a hosted price, but they name weights on the user's own server.
    self_hosted = name.model.startswith("gpt-oss") or ":" in name.model
    if name.provider not in HOSTED or self_hosted:
        return None

    from genai_prices import Usage, calc_price

    usage = Usage(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
    )
    try:
        return float(calc_price(usage, name.model, provider_id=name.provider).total_price)
    except (LookupError, ValueError):
        return None
