"""Noticing that a file is being rewritten from the part of it that a model has seen."""

from collections import Counter
from collections.abc import Iterable

# Whoever keeps nearly all the lines that were not shown knows them from elsewhere, such as a command.
_MANY_LINES = 20
_LONG_FILE = 24_000  # more than one read shows


def unseen_loss(old: str, new: str, *, read: str, shown: Iterable[str]) -> int:
    """How many lines would go unseen. `read` is the file as the model first found it."""
    hidden = _lines(read.split("\n")) - _lines(shown)
    lost = ((_lines(old.split("\n")) - _lines(new.split("\n"))) & hidden).total()
    return lost if lost >= _MANY_LINES or lost > hidden.total() / 2 else 0


def is_blind_cut(old: str, new: str) -> bool:
    """For when it is not known what the model was shown."""
    return len(old) > _LONG_FILE and len(new) < len(old) / 2


def _lines(lines: Iterable[str]) -> Counter[str]:
    return Counter(filter(None, map(str.strip, lines)))
