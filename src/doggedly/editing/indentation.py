"""Carrying a model's indentation over to the file's."""

from collections.abc import Callable, Sequence

_TAB_SIZES = (4, 2, 8, 3)


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def translator(pairs: Sequence[tuple[str, str]], *, shift: bool = True) -> Callable[[str], str | None] | None:
    """From the same lines as (the model wrote, the file has), how to indent another of the model's lines.

    None when no one rule explains every pair. The rule gives None for a line it would push off the margin.
    """
    indents = {(indent_of(given), indent_of(real)) for given, real in pairs if real.strip()}
    if all(given == real for given, real in indents):
        return lambda line: line
    tabs = any("\t" in real for _, real in indents)
    fits = []
    for size in _TAB_SIZES:
        offsets = {len(real.expandtabs(size)) - len(given.expandtabs(size)) for given, real in indents}
        if len(offsets) == 1 and (shift or offsets == {0}):
            fits.append((offsets.pop(), size))
    if not fits:
        return None
    offset, size = min(fits, key=lambda fit: fit[0] != 0)

    def translate(line: str) -> str | None:
        if not line.strip():
            return ""
        width = len(indent_of(line).expandtabs(size)) + offset
        if width < 0:
            return None
        return ("\t" * (width // size) + " " * (width % size) if tabs else " " * width) + line.lstrip(" \t")

    return translate
