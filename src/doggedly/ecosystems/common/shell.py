"""What a shell command runs: programs, scripts, make targets and package scripts."""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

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
_MAKES = {"make", "gmake", "just", "$MAKE", "${MAKE}"}
_FOLDER_OPTIONS = {"-C", "--directory", "--prefix", "--cwd", "--dir"}
_RUN_NOTHING = {"echo", "printf", "which", "command"}


class Call(NamedTuple):
    """A call of make or of a package manager."""

    program: str
    folder: str
    file: str
    """The Makefile, if the call names one."""
    names: set[str]
    """The targets or scripts."""


@lru_cache(maxsize=64)
def calls(command: str) -> tuple[tuple[str, tuple[str, ...]], ...]:
    """Return the folder and words of each simple command, without wrappers such as `env` and `uv run`."""
    found: list[tuple[str, tuple[str, ...]]] = []
    folder = ""
    for words in _split(command):
        while words and (words[0] in _WRAPPERS or re.fullmatch(r"\w+=.*|-.*|[\d.]+[smh]?", words[0])):
            words = words[1:]
        if words[1:2] == ["run"] and words[0] in _RUN_WRAPPERS:
            words = words[2:]
        if len(words) == 2 and words[0] == "cd":
            folder = _inside(folder, words[1])
        elif len(words) > 2 and words[0] in ("sh", "bash") and words[1] == "-c":
            found += [(_inside(folder, inner), each) for inner, each in calls(words[2])]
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
    """Find the files that are run or configure what is run, but not those that are merely checked.

    The value says whether the file surely decides the result. One that is given arguments, or whose
    output is read, may instead be the program under test.
    """
    found: dict[str, bool] = {}
    for folder, words in calls(command):
        for name, sure in _files_run(words).items():
            for path in (posixpath.normpath(posixpath.join(start, name)) for start in (folder, "")):
                found[path] = found.get(path, False) or sure
    return found


def script_calls(command: str) -> Iterator[tuple[str, str]]:
    """Yield the folder in which each program or script is called, and its path."""
    for folder, words in calls(command):
        for name in [words[0], *_interpreted(words, ())]:
            yield from ((folder, posixpath.normpath(posixpath.join(start, name))) for start in (folder, ""))


def _files_run(words: Sequence[str]) -> dict[str, bool]:
    named = {words[0]: len(words) == 1}
    for option, value in pairwise(_options_apart(words)):
        if option in _FILE_OPTIONS and words[0] not in _FILE_TOOLS:
            named[value] = True
        elif option in ("-m", "-p"):
            module = value.replace(".", "/")
            sure = option == "-p" or value == words[-1]
            named |= {f"{module}.py": sure, f"{module}/__main__.py": sure}
    return named | {word: word == words[-1] for word in _interpreted(words, named)}


def _interpreted(words: Sequence[str], named: Collection[str]) -> list[str]:
    """Find the file that an interpreter is given to run, if any."""
    if not _INTERPRETER.fullmatch(posixpath.basename(words[0])) or {"-m", "--check", "-n"} & set(words):
        return []
    return [word for word in words[1:] if word[:1] != "-" and word not in ("run", *named)][:1]


def modules(command: str) -> set[str]:
    """Find the top-level names after `python -m`."""
    return set(re.findall(r"(?:python[\d.]*|pypy3?)\s+(?:-\w+\s+)*-m\s*(\w+)", command))


def mentions(command: str, *words: str) -> bool:
    return any(re.search(rf"(?<![A-Za-z]){re.escape(word)}(?![A-Za-z])", command) for word in words)


def names_program(script: str, programs: str) -> bool:
    return re.search(rf"(?<![\w.-])(?:{programs})(?![\w./-])", script) is not None


def first_folder(command: str) -> str:
    """Return the folder of the `cd` that starts a command, unless the shell would expand its name."""
    match next(_split(command.lstrip()), None):
        case ["cd", folder] if shlex.quote(folder) in command or not re.search(r"[$`~*?]", folder):
            return "" if folder == "." else posixpath.normpath(folder)
    return ""


def make_calls(command: str) -> Iterator[Call]:
    """An empty name stands for the default target."""
    for call in _calls_of(command, _MAKES):
        yield call._replace(names={n for n in call.names if not re.fullmatch(r".*=.*|\d+>?", n)} or {""})


def package_calls(command: str) -> Iterator[Call]:
    """Their names are all the words that could name a script."""
    for call in _calls_of(command, _PACKAGE_MANAGERS):
        yield call._replace(names={"test" if name == "t" else name for name in call.names})


def make_targets(command: str) -> set[str]:
    return {name for call in make_calls(command) for name in call.names}


def package_scripts(command: str) -> set[str]:
    return {name for call in package_calls(command) for name in call.names}


def _calls_of(command: str, programs: set[str]) -> Iterator[Call]:
    """Find calls of these programs, even behind a wrapper that we do not know, as in `nyc npm test`."""
    for folder, words in calls(command):
        start = next((at for at, word in enumerate(words) if posixpath.basename(word) in programs), None)
        if start is None or words[0] in _RUN_NOTHING:
            continue
        program, file, names = posixpath.basename(words[start]), "", set()
        for option, word in pairwise(_options_apart(words[start:])):
            if program in _MAKES and re.fullmatch(r"-[Cf].+", word):
                option, word = word[:2], word[2:]
            if option in _FOLDER_OPTIONS:
                folder = _inside(folder, word)
            elif option in ("-f", "--file", "--makefile", "--justfile") and program in _MAKES:
                file = word
            elif not word.startswith(("-", ">", "|")):
                names.add(word)
        yield Call(program, folder, file, names)


def _options_apart(words: Sequence[str]) -> list[str]:
    return [part for word in words for part in (word.split("=", 1) if word[:2] == "--" else [word])]


def _inside(folder: str, path: str) -> str:
    """An absolute path starts at the top of the repository."""
    return posixpath.normpath(posixpath.join("/", folder, path)).lstrip("/")
