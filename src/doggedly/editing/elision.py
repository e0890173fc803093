"""Comments that stand in for code which a model did not trouble to repeat."""

import re
from collections import Counter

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
    rf"{_REST}(?: {_SAME})?|(?:{_OTHERS}|(?:the )?rest|everything else) {_SAME}|keep {_OTHERS}(?: {_SAME})?"
    rf"|.*omitted for brevity|no changes (?:below|above|to {_REST}).*"
)
# People write these too, so they count only where lines have gone.
_POSSIBLE = re.compile(rf"{_OTHERS}|(?:\w+ ){{0,3}}(?!here|remain){_SAME}|no changes?(?: here| needed)?")
_LONGEST = 200


def refuse_elision(old: str, new: str) -> None:
    before = Counter(line.strip() for line in old.split("\n") if line.strip())
    after = Counter(line.strip() for line in new.split("\n") if line.strip())
    shrank = after.total() < before.total()
    for line in after - before:
        comment = _COMMENT.search(line) if len(line) < _LONGEST else None
        if not comment:
            continue
        words = " ".join(re.findall(r"\w+", comment[1].lower()))
        dots = "..." in comment[1] or "…" in comment[1]
        doubtful = _POSSIBLE.fullmatch(words) if words else dots and line.startswith(("#", "/"))
        if _CERTAIN.fullmatch(words) or (doubtful and (shrank or (dots and words))):
            raise ToolError(
                f"`{one_line(line)}` stands in for code that would be lost. Write every line out in full."
            )
