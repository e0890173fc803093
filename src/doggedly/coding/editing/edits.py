"""Applies an edit to a file, keeping every byte that it does not mean to change, or refuses it if unclear."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher, get_close_matches

from doggedly.base.encoding import Document, Line, is_binary, load
from doggedly.base.errors import ToolError
from doggedly.base.text import clip, fenced, one_line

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
_MAX_COMMENT_CHARS = 200

_TAB_SIZES = (4, 2, 8, 3)

_MAX_PLACES = 10
# Aligning is quadratic at worst. Beyond this many lines, they are paired by content alone.
_MAX_ALIGNED = 3000


def refuse_elision(old: str, new: str) -> None:
    """Refuse a comment such as "rest unchanged" that stands in for code.

    Words alone decide nothing: a comment needs an ellipsis too, or has to stand where code has gone.
    """
    before, after = ([line.strip() for line in text.split("\n") if line.strip()] for text in (old, new))
    for line in Counter(after) - Counter(before):
        comment = _COMMENT.search(line) if len(line) < _MAX_COMMENT_CHARS else None
        if not comment:
            continue
        words = " ".join(re.findall(r"\w+", comment[1].lower()))
        dots = "..." in comment[1] or "…" in comment[1]
        certain = _CERTAIN.fullmatch(words)
        if not (certain or (_POSSIBLE.fullmatch(words) if words else dots and line.startswith(("#", "/")))):
            continue
        removed, added = _lines_changed_at(line, before, after)
        if certain:
            stands_in = removed > 0 or len(after) < len(before) or not before
        else:
            stands_in = removed > added - line.startswith(("#", "/", "<!--", "{/*", "--"))
        if stands_in or (dots and words):
            raise ToolError(
                f"`{one_line(line)}` stands in for code that would be lost. Write every line out in full."
            )


def _lines_changed_at(line: str, before: list[str], after: list[str]) -> tuple[int, int]:
    """Count the lines removed and added where this line was added, taking the worst of its places."""
    opcodes = SequenceMatcher(None, before, after).get_opcodes()
    sizes = [(b - a, d - c) for tag, a, b, c, d in opcodes if tag != "equal" and line in after[c:d]]
    return max(sizes, key=lambda size: size[0] - size[1], default=(0, 1))


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def translator(pairs: Sequence[tuple[str, str]], *, shift: bool = True) -> Callable[[str], str | None] | None:
    """Infer a function that reindents a model's lines, from pairs of (the model's line, the file's).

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


def replace(data: bytes, old: str, new: str) -> bytes:
    """Replace the one place where `old` stands, exactly or else apart from whitespace."""
    if is_binary(data):
        raise ToolError("The file is binary, so it cannot be edited as text.")
    old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    if old == new:
        raise ToolError("`old` and `new` are the same, so nothing would change.")
    document = load(data)
    text = document.shown
    if not old and text:
        raise ToolError("`old` is empty. Give the text to replace, or write the whole file.")
    refuse_elision(old, new)
    starts = list(_occurrences(text, old))
    if len(starts) > 1:
        raise _ambiguous([text.count("\n", 0, start) for start in starts])
    if starts:
        first, last, texts = _replace_exact(document, starts[0], old, new)
    else:
        first, last, texts = _replace_fuzzy(text.split("\n"), old, new)
    lines = document.lines
    middle = _with_line_endings(lines[first:last], texts, _usual_ending(lines))
    return document.encode([*lines[:first], *middle, *lines[last:]])


def rewrite(previous: bytes | None, content: str) -> bytes:
    """Encode `content` with the file's own encoding and line endings.

    Lost trailing spaces, and tabs turned to spaces, are put back unless they are the whole change.
    """
    if not previous or is_binary(previous):
        refuse_elision("", content)
        return load(b"").encode([Line(content, "")])
    document = load(previous)
    content = content.removeprefix("\ufeff").replace("\r\n", "\n")
    refuse_elision(document.shown, content)
    if not content:
        return b""
    before = [line.shown for line in document.lines]
    texts = content.removesuffix("\n").split("\n")
    if not before[-1]:
        texts.append("")
    if [line.strip() for line in before] != [line.strip() for line in texts]:
        texts = _restore_whitespace(before, texts)
    return document.encode(_with_line_endings(document.lines, texts, _usual_ending(document.lines)))


def _occurrences(text: str, part: str) -> Iterator[int]:
    """Yield where `part` starts in the text, including overlapping matches."""
    start = -1
    for _ in range(_MAX_PLACES + 1):
        start = text.find(part, start + 1)
        if start < 0:
            return
        yield start


def _ambiguous(rows: Sequence[int]) -> ToolError:
    places = ", ".join(str(row + 1) for row in rows[:_MAX_PLACES])
    more = " and more" if len(rows) > _MAX_PLACES else ""
    return ToolError(
        f"`old` occurs more than once, at lines {places}{more}. Add nearby lines to make it unique."
    )


def _replace_exact(document: Document, start: int, old: str, new: str) -> tuple[int, int, list[str]]:
    text = "\n".join(line.text for line in document.lines)
    end = start + len(old)
    head = text[text.rfind("\n", 0, start) + 1 : start]
    tail = text[end:].partition("\n")[0]
    first = text.count("\n", 0, start)
    return first, first + old.count("\n") + 1, (head + new + tail).split("\n")


def _replace_fuzzy(lines: list[str], old: str, new: str) -> tuple[int, int, list[str]]:
    """Match `old` to whole lines that differ only in trailing spaces, or by one rule of indentation."""
    wanted, given = old.split("\n"), new.split("\n") if new else []
    for edge in (0, -1):
        while wanted and not wanted[edge].strip():
            wanted.pop(edge)
            if given and not given[edge].strip():
                given.pop(edge)
    bare, keys = [line.strip() for line in lines], [line.strip() for line in wanted]
    rows = [row for row, key in enumerate(bare) if [key] == keys[:1] and bare[row : row + len(keys)] == keys]
    if len(rows) > 1:
        raise _ambiguous(rows)
    if not rows:
        raise _not_found(lines, keys)
    found = lines[rows[0] : rows[0] + len(keys)]
    texts = _reindented(wanted, found, given)
    if texts is None and given and not indent_of(wanted[0]) and not indent_of(given[0]):
        # The model began at the first word of a line, and indented the rest in full.
        rest = _reindented(wanted[1:], found[1:], given[1:])
        texts = None if rest is None else [indent_of(found[0]) + given[0], *rest]
    if texts is None:
        raise _not_found(lines, keys)
    return rows[0], rows[0] + len(keys), _keep_trailing_spaces(found, texts)


def _reindented(wanted: list[str], found: list[str], given: list[str]) -> list[str] | None:
    translate = translator(list(zip(wanted, found, strict=True)))
    if translate is None:
        return None
    texts = [text for line in given if (text := translate(line)) is not None]
    return texts if len(texts) == len(given) else None


def _not_found(lines: list[str], keys: list[str]) -> ToolError:
    """Build an error that shows the nearest match. Each line of `old` votes for where it would start."""
    rows: dict[str, list[int]] = {}
    for row, line in enumerate(lines):
        rows.setdefault(line.strip()[:200], []).append(row)
    votes: dict[int, float] = {}
    for offset, key in enumerate(key[:200] for key in keys[:50]):
        alike = [key] if key in rows else []
        if not alike and offset < 3:
            alike = get_close_matches(key, list(rows)[:20_000], n=1, cutoff=0.5)
        for row in rows[alike[0]][:100] if alike and key else []:
            votes[row - offset] = votes.get(row - offset, 0) + len(key) / len(rows[alike[0]])
    if not votes:
        return ToolError("`old` is not in the file, and nothing is like it. Read the file again.")
    first = max(0, max(votes, key=votes.__getitem__))
    nearest = fenced(clip("\n".join(lines[first : first + len(keys)]), 2000))
    return ToolError(f"`old` is not in the file. The nearest match, from line {first + 1}:\n{nearest}")


def _restore_whitespace(before: list[str], texts: list[str]) -> list[str]:
    margins = Counter(line[0] for line in before if line.strip())
    if margins["\t"] > margins[" "] and not any(line.startswith("\t") for line in texts):
        same = _align([line.strip() for line in before], [line.strip() for line in texts])
        pairs = Counter((indent_of(texts[new]), indent_of(before[old])) for new, old in same.items())
        # The commonest pair decides, since the change itself may have moved some lines in or out.
        # If no indented line is left as it was, the smallest indent stands for one tab.
        smallest = min((indent_of(line) for line in texts if line[:1] == " " and line.strip()), default="")
        for given, real in [*(pair for pair, _ in pairs.most_common()), (smallest, "\t")]:
            if "\t" in real and (translate := translator([(given + "x", real + "x")], shift=False)):
                spaced = {line for line in before if line.startswith(" ")}
                texts = [line if line in spaced else translate(line) or line for line in texts]
                break
    return _keep_trailing_spaces(before, texts)


def _keep_trailing_spaces(before: list[str], texts: list[str]) -> list[str]:
    same = _align([line.rstrip() for line in before], [line.rstrip() for line in texts])
    return [before[same[row]] if row in same else text for row, text in enumerate(texts)]


def _align(old: list[str], new: list[str]) -> dict[int, int]:
    """For each unchanged line of `new`, its place in `old`."""
    shortest = min(len(old), len(new))
    tail = next((n for n in range(shortest) if old[-1 - n] != new[-1 - n]), shortest)
    head = next((n for n in range(shortest - tail) if old[n] != new[n]), shortest - tail)
    same = {n: n for n in range(head)} | {len(new) - 1 - n: len(old) - 1 - n for n in range(tail)}
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if max(len(old), len(new)) <= _MAX_ALIGNED:
        for a, b, size in SequenceMatcher(None, old, new).get_matching_blocks():
            same |= {head + b + n: head + a + n for n in range(size)}
    taken = set(same.values())
    free: dict[str, list[int]] = {}
    for row in reversed(range(len(old))):
        if head + row not in taken:
            free.setdefault(old[row], []).append(head + row)
    for row, line in enumerate(new, head):
        if row not in same and free.get(line):
            same[row] = free[line].pop()
    return same


def _usual_ending(lines: list[Line]) -> str:
    return next(
        (ending for ending, _ in Counter(line.ending for line in lines).most_common() if ending), "\n"
    )


def _with_line_endings(before: list[Line], texts: list[str], usual: str) -> list[Line]:
    """Give new lines their endings.

    Unchanged lines keep their bytes, and a changed one ends as did the line whose place it takes.
    """
    same = _align([line.shown for line in before], [Line(text, "").shown for text in texts])
    kept = set(same.values())
    lines, place = [], -1
    for row, text in enumerate(texts):
        if row in same:
            place = same[row]
            text = before[place].text
        elif place + 1 < len(before) and place + 1 not in kept:
            place += 1
        lines.append(Line(text, before[max(place, 0)].ending or usual))
    if lines and not before[-1].ending:
        lines[-1] = Line(lines[-1].text, "")
    return lines
