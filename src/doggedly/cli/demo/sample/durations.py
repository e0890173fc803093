"""Durations as people write them."""

UNITS = {"s": 1, "m": 60}


def parse(text: str) -> int:
    """The seconds in a duration such as "90s" or "5m"."""
    number, unit = text[:-1], text[-1:]
    if unit not in UNITS or not number.isdigit():
        raise ValueError(f"not a duration: {text!r}")
    return int(number) * UNITS[unit]
