"""Splitting a shell script into commands, and telling which of them fail the script when they fail."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_SUBSTITUTION = r"[$<]\((?:[^()]|\([^()]*+\))*+\)"
_WORD = (
    rf"""(?:{_SUBSTITUTION}|[^\s;&|()<>'"`\\]|\\.|'[^']*+'|"(?:\\.|{_SUBSTITUTION}|[^"\\])*+"|`[^`]*+`)++"""
)
_TOKEN = re.compile(
    rf"#.*|(?:\d?>>?|&>>?|<(?!\())&?[ \t]*{_WORD}|(?P<word>{_WORD})|(?P<operator>&&|\|\||[;&|()\n])"
)
_HERE_DOCUMENT = re.compile(r"""<<-? *['"]?(\w+)['"]?([^\n]*)\n.*?^\s*\1$""", re.DOTALL | re.MULTILINE)
_CLOSERS = {"if": "fi", "for": "done", "while": "done", "until": "done", "case": "esac", "{": "}", "(": ")"}
_FAILS = re.compile(r"false|exit(?: [1-9]\d*| \$\?)?")
_MAX_CHARS = 50_000

IGNORED = "its exit code is ignored"
CONDITIONAL = "it runs only under a condition"


class Command(NamedTuple):
    words: list[str]
    """As they are written, with their quotes, and without redirections."""
    advisory: str
    """Why the script need not fail when this command does."""
    subshells: int


class _Simple(NamedTuple):
    words: list[str]
    blocks: tuple[str, ...]
    then: str
    """The operator that follows."""


def commands(script: str, options: str = "") -> Iterator[Command]:
    """`options` are those of `set` with which the shell starts, such as `-e`."""
    simple = list(_split(script))
    stops, pipefail, may_have_left = "-e" in options, "pipefail" in options, False
    for at, (words, blocks, _) in enumerate(simple):
        line = " ".join(words)
        if words[0] == "set":
            stops = not re.search(r" \+\w*e|\+o errexit", line) and (
                stops or bool(re.search(r" -\w*e|errexit", line))
            )
            pipefail = "+o pipefail" not in line and (pipefail or "pipefail" in line)
        before = simple[at - 1] if at else _Simple([], (), ";")
        tested = before.then == "&&" and before.words[0] in ("[", "[[", "test", "command", "which")
        if blocks or may_have_left or tested or before.then == "||":
            advisory = CONDITIONAL
        else:
            advisory = "" if words[0] != "!" and _decides(simple[at:], stops, pipefail) else IGNORED
        may_have_left |= line == "exit 0"
        yield Command(words, advisory, blocks.count("("))


def _decides(rest: list[_Simple], stops: bool, pipefail: bool) -> bool:
    """Tell whether the first command's failure becomes the script's."""
    for at, each in enumerate(rest):
        if each.then == "||":
            following = rest[at + 1 :]
            group = next((n for n, other in enumerate(following) if not other.blocks), len(following))
            return bool(following and _FAILS.fullmatch(" ".join(following[max(group - 1, 0)].words)))
        if each.then == "&" or (each.then == "|" and not pipefail):
            return False
        if each.then == ";":
            # `set -e` overlooks a failure on the left of `&&`.
            return at == len(rest) - 1 or (stops and all(other.then != "&&" for other in rest[:at]))
    return True


def _split(script: str) -> Iterator[_Simple]:
    script = _HERE_DOCUMENT.sub(r"\2", script[:_MAX_CHARS]).replace("\\\n", " ")
    words: list[str] = []
    blocks: list[str] = []
    for token in _TOKEN.finditer(f"{script}\n"):
        text = token["word"] or token["operator"]
        if token["operator"] and words:
            yield _Simple(words, tuple(blocks), text if text in ("&&", "||", "|", "&") else ";")
            words = []
        if not text:
            continue
        if (not words or (text == "{" and words[0] == "function")) and text in _CLOSERS:
            blocks.append(text)
        elif not words and blocks and text == _CLOSERS[blocks[-1]]:
            blocks.pop()
        elif token["word"] and (words or text not in ("then", "else", "elif", "do")):
            words.append(text)


def unquoted(word: str) -> str:
    return re.sub(r"""'([^']*)'|"([^"]*)"|\\(.)""", lambda found: "".join(found.groups("")), word)
