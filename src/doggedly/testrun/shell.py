"""What a shell command runs: programs, scripts, make targets and package scripts."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

_WRAPPERS = {"env", "exec", "time", "timeout", "nice", "xvfb-run", "npx", "uvx", "then", "do", "if", "!"}
_RUN_WRAPPERS = {"uv", "poetry", "pdm", "pipenv", "hatch", "rye"}
_INTERPRETER = re.compile(
    r"python[\d.]*|pypy3?|(?:ba|z|da)?sh|node|tsx|ts-node|ruby|perl|php|source|\.|coverage|\$[({]?\w+[)}]?"
)
_FILE_OPTIONS = {
    *("-c", "-f", "-r", "--config", "--config-file", "--rcfile", "--file", "--makefile", "--require"),
    *("--import", "--loader", "--test-reporter", "--reporter", "--env-file", "--setupFiles"),
}
_FILE_TOOLS = {"test", "[", "rm", "cp", "grep", "diff", "cmp", "wc", "gofmt"}
_PACKAGE_MANAGERS = {"npm", "pnpm", "yarn", "bun", "run-s", "run-p", "npm-run-all"}


@lru_cache(maxsize=64)
def calls(command: str) -> tuple[tuple[str, tuple[str, ...]], ...]:
    """The folder and words of each simple command, without wrappers such as `env` and `uv run`."""
    found: list[tuple[str, tuple[str, ...]]] = []
    folder = ""
    for words in _split(command):
        while words and (words[0] in _WRAPPERS or re.fullmatch(r"\w+=.*|-.*|[\d.]+[smh]?", words[0])):
            words = words[1:]
        if words[1:2] == ["run"] and words[0] in _RUN_WRAPPERS:
            words = words[2:]
        if len(words) == 2 and words[0] == "cd":
            folder = posixpath.join(folder, words[1])
        elif len(words) > 2 and words[0] in ("sh", "bash") and words[1] == "-c":
            found += calls(words[2])
        elif words:
            found.append((folder, tuple(words)))
    return tuple(found)


def _split(command: str) -> Iterator[list[str]]:
    for line in command.replace("\\\n", " ").split("\n"):
        lexer = shlex.shlex(re.sub(r"\$\((\w+)\)", r"$\1", line), posix=True, punctuation_chars=";&|()")
        lexer.whitespace_split = True
        try:
            tokens = list(lexer)
        except ValueError:
            tokens = line.split()
        words: list[str] = []
        for token in [*tokens, ";"]:
            if token.strip(";&|()"):
                words.append(token)
            elif words:
                yield [*words, "|"] if token == "|" else words
                words = []


def scripts(command: str) -> dict[str, bool]:
    """Files that are run or configure what is run, but not those that are merely checked.

    The value says whether the file surely decides the result. One that is given arguments, or whose
    output is read, may instead be the program under test.
    """
    found: dict[str, bool] = {}
    for folder, words in calls(command):
        named = {words[0]: len(words) == 1}
        flat = [part for word in words for part in (word.split("=", 1) if word[:2] == "--" else [word])]
        for option, value in pairwise(flat):
            if option in _FILE_OPTIONS and words[0] not in _FILE_TOOLS:
                named[value] = True
            elif option in ("-m", "-p"):
                module = value.replace(".", "/")
                sure = option == "-p" or value == words[-1]
                named |= {f"{module}.py": sure, f"{module}/__main__.py": sure}
        if _INTERPRETER.fullmatch(posixpath.basename(words[0])) and not {"-m", "--check", "-n"} & set(words):
            for word in [word for word in words[1:] if word[:1] != "-" and word not in ("run", *named)][:1]:
                named[word] = word == words[-1]
        for name, sure in named.items():
            for path in (posixpath.normpath(posixpath.join(start, name)) for start in (folder, "")):
                found[path] = found.get(path, False) or sure
    return found


def modules(command: str) -> set[str]:
    """The top-level names after `python -m`."""
    return set(re.findall(r"(?:python[\d.]*|pypy3?)\s+(?:-\w+\s+)*-m\s*(\w+)", command))


def mentions(command: str, *words: str) -> bool:
    return any(re.search(rf"(?<![A-Za-z]){re.escape(word)}(?![A-Za-z])", command) for word in words)


def make_targets(command: str) -> set[str]:
    """An empty name stands for the default target."""
    found: set[str] = set()
    for _, words in calls(command):
        if posixpath.basename(words[0]) in ("make", "gmake", "just", "$MAKE", "${MAKE}"):
            named = {
                word
                for before, word in pairwise(words)
                if not re.fullmatch(r"[->|].*|.*=.*|\d+>?", word) and before not in ("-C", "-f")
            }
            found |= named or {""}
    return found


def package_scripts(command: str) -> set[str]:
    """Every word that could name one."""
    return {word for _, words in calls(command) if words[0] in _PACKAGE_MANAGERS for word in words[1:]}
