"""Whether a quote is in a text: exactly, but for whitespace and typography.

Fuzzy matching is no use here: it scores a changed number or an added "not" at 97 or more.
"""

import re
import unicodedata
from collections.abc import Iterator

MIN_QUOTE = 8
"""Characters. Anything shorter is found almost anywhere, and shows nothing."""

# Not NFKC, which would turn 10² into 102.
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("‘’‚‛′", "'")
    | dict.fromkeys("“”„‟«»″", '"')
    | dict.fromkeys("‐‑‒–—―−", "-")
    | dict.fromkeys("\xad\u200b\u2060\ufeff", "")
    | {"…": "...", "ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"}
)
# Thai, Lao and East Asian scripts have no spaces to go by, so a quote may start at any letter.
_LETTER = r"(?:[^\W\u0e00-\u0eff\u2e80-\U0003ffff]|[\u0300-\u036f])"
_INSIDE_A_WORD = re.compile(
    rf"(?<={_LETTER})(?={_LETTER})"
    rf"|(?<={_LETTER})(?='t\b)|(?<={_LETTER}-)(?={_LETTER})"  # can|'t, non-|toxic
    r"|(?<=\d)(?=[.,]\d)|(?<=\d[.,])(?=\d)|(?<=-)(?=\d)|(?<=\s\.)(?=\d)"  # 3|.5, 3.|5, -|5, .|5
)
_QUOTED = re.compile(
    r'“([^“”]+)”|„([^“”]+)[“”]|«([^«»]+)»|»([^«»]+)«|「([^「」]+)」|『([^『』]+)』|(?<![\w"])"([^"]+)"'
    r"|(?<!\w)['‘](\S(?:[^'‘’]|(?<=\w)['’](?=\w))*)(?<=\S)['’](?!\w)"
)
_STRUCK = re.compile(r"(?<!~)~~(?=[^\s~])[^~]+~~")
_CODE = re.compile(r"(`+).+?\1", re.DOTALL)
_OMISSION = re.compile(r"\[[^\]]*\]|…|\.\.\.")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_THOUSANDS = re.compile(r",(?=\d{3}\b)")


def normalise(text: str) -> str:
    return " ".join(unicodedata.normalize("NFD", text.translate(_TYPOGRAPHY)).split())


def locate(quote: str, text: str) -> tuple[int, int] | None:
    """Find a quote's span. It may not begin or end inside a word or a number: "2%" is not in "12%"."""
    wanted, folded = normalise(quote), normalise(text)
    start = _find(wanted, folded, 0) if len(wanted) >= MIN_QUOTE else None
    if start is None:
        return None
    first, last = _span(text, start, start + len(wanted))
    # Struck-out words are quoted with their marks, or they would pass for current ones.
    for struck in _STRUCK.finditer(text):
        if struck.start() < last and first < struck.end():
            first, last = min(first, struck.start()), max(last, struck.end())
    return first, last


def quoted(text: str) -> list[str]:
    """List what a text puts in quotation marks, other than in code."""
    return [found[found.lastindex or 0].strip() for found in _QUOTED.finditer(_CODE.sub(_unquoted, text))]


def has_words(text: str, quotation: str) -> bool:
    """Tell whether the text has what a writer quoted from it, however short.

    Writers change the first letter's case, put their own stop inside the marks, and show omissions.
    """
    folded, position = _plain(text), 0
    for part in filter(None, (_plain(part).strip(" .,;:!?。、") for part in _OMISSION.split(quotation))):
        if (start := _find(part, folded, position)) is None:
            return False
        position = start + len(part)
    return True


def numbers(text: str) -> set[str]:
    """Return the figures in a text, without thousands separators."""
    return {_THOUSANDS.sub("", number) for number in _NUMBER.findall(text)}


def _find(wanted: str, folded: str, position: int) -> int | None:
    start = folded.find(wanted, position)
    while start >= 0:
        if not _INSIDE_A_WORD.match(folded, start) and not _INSIDE_A_WORD.match(folded, start + len(wanted)):
            return start
        start = folded.find(wanted, start + 1)
    return None


def _plain(text: str) -> str:
    """Normalise text, without case or Markdown's emphasis, and with one kind of quotation mark."""
    return normalise(re.sub("[*`]", "", text)).casefold().replace('"', "'")


def _unquoted(code: re.Match[str]) -> str:
    return re.sub("[\"']", "′", code[0])


def _span(text: str, start: int, end: int) -> tuple[int, int]:
    first = last = 0
    for position, origin in zip(range(end), _origins(text), strict=False):
        first, last = origin if position == start else first, origin
    return first, last + 1


def _origins(text: str) -> Iterator[int]:
    """Yield, for each character of the normalised text, the index of the one that it came from."""
    after_space = True
    for index, character in enumerate(text):
        for part in unicodedata.normalize("NFD", character.translate(_TYPOGRAPHY)):
            if not (part.isspace() and after_space):
                yield index
            after_space = part.isspace()
