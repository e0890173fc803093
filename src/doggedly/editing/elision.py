"""Comments that stand in for code which a model did not trouble to repeat."""

import re
from collections import Counter
from difflib import SequenceMatcher

from doggedly.core.errors import ToolError
from doggedly.core.text import one_line

_COMMENT = re.compile(r"(?:^\s*(?:\{?/\*|<!--|--|\[|\(|(?=\.\.\.|…))|(?:^|\s)(?:#|//))(.*)")
_THING = (
    r"(?:code|file|class(?:es)?|functions?|methods?|module|implementations?|tests?|test cases|contents?|"
    r"imports|logic|script|program|definitions|body|component|document|config(?:uration)?|lines|sections?)"
)
_SAME = (
    r"(?:(?:is|are|remains?|stays?|kept|left|goes|go|continues?) )*"
    r"(?:unchanged|untouched|unmodified|(?:the )?same(?: as (?:before|above))?|as (?:before|is|it was)|"
    r"omitted|here|remains?|not shown)(?: for brevity| below| above| here)?"
)
_OTHERS = rf"(?:all |the |your )*(?:existing|previous|other|remaining|original|unchanged) (?:\w+ )?{_THING}"
_REST = rf"(?:the )?(?:rest|remainder) of (?:the |your |this )?(?:\w+ ){{0,2}}{_THING}"
_CERTAIN = re.compile(
    rf"{_REST}(?: {_SAME})?|(?:{_OTHERS}|(?:the )?rest|everything else) {_SAME}"
    rf"|.*omitted for brevity|no changes (?:below|above|to {_REST}).*"
)
# People write these too, about the line that follows.
_POSSIBLE = re.compile(
    rf"(?:keep )?{_OTHERS}|keep {_OTHERS} {_SAME}|(?:\w+ ){{0,3}}(?!here|remain){_SAME}"
    r"|no changes?(?: here| needed)?"
)
_LONGEST = 200


def refuse_elision(old: str, new: str) -> None:
    """Words alone decide nothing: a comment needs an ellipsis too, or has to stand where code has gone."""
    before, after = ([line.strip() for line in text.split("\n") if line.strip()] for text in (old, new))
    for line in Counter(after) - Counter(before):
        comment = _COMMENT.search(line) if len(line) < _LONGEST else None
        if not comment:
            continue
        words = " ".join(re.findall(r"\w+", comment[1].lower()))
        dots = "..." in comment[1] or "…" in comment[1]
        certain = _CERTAIN.fullmatch(words)
        if not (certain or (_POSSIBLE.fullmatch(words) if words else dots and line.startswith(("#", "/")))):
            continue
        removed, added = _around(line, before, after)
        if certain:
            stands_in = removed > 0 or len(after) < len(before) or not before
        else:
            stands_in = removed > added - line.startswith(("#", "/", "<!--", "{/*", "--"))
        if stands_in or (dots and words):
            raise ToolError(
                f"`{one_line(line)}` stands in for code that would be lost. Write every line out in full."
            )


def _around(line: str, before: list[str], after: list[str]) -> tuple[int, int]:
    """How many lines go and come at the place where this one comes, or the worst of its places."""
    opcodes = SequenceMatcher(None, before, after).get_opcodes()
    sizes = [(b - a, d - c) for tag, a, b, c, d in opcodes if tag != "equal" and line in after[c:d]]
    return max(sizes, key=lambda size: size[0] - size[1], default=(0, 1))
