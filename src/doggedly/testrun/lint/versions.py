"""Which version of a tool the project asks for, and whether the installed one is it."""

import operator
import posixpath
import re
from collections.abc import Iterable, Mapping
from fnmatch import filter as matching
from functools import lru_cache
from pathlib import PurePosixPath

from doggedly.ecosystems import ECOSYSTEMS
from doggedly.testrun.lint.check import Place, Project

_ANY = {"", "*", "latest", "stable", "oldstable", "master", "main"}
_REQUEST = re.compile(r"(@?[\w./-]+?)(?:\[.*\])?(?:@(.+)|([=<>~!].+))?")
_CLAUSE = re.compile(r"([=<>!~^]*) *v?(\d+(?:\.\d+)*)(?:\.[x*])*(?:[, ]+|$)")
_COMPARISONS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt, "!=": operator.ne}
_MAX_FILES = 20


def requested(words: Iterable[str]) -> dict[str, str]:
    """Read words such as `ruff==0.5.0`, `prettier@3` and `honnef.co/go/tools/cmd/staticcheck@v0.4`."""
    found: dict[str, str] = {}
    for each in filter(None, (_REQUEST.fullmatch(word.replace(" ", "")) for word in words)):
        name = _normal(each[1] if each[1][0] == "@" else posixpath.basename(each[1]))
        found[name] = each[2] or each[3] or found.get(name, "")
    return found


def installed_by(project: Project, arguments: list[str], place: Place) -> dict[str, str]:
    """Read an installer's arguments, and the files of requirements among them."""
    files = [re.sub(r"^-[rc]", "", word) for word in arguments if word.endswith((".txt", ".in"))]
    lines = [line for name in files for line in project.read(place.path(name)).split("\n")]
    return requested([*(re.split(r"[#;\\]", line)[0].strip() for line in lines), *arguments])


def declared(project: Project, folder: str) -> dict[str, str]:
    """Read the packages' versions from the lock files and manifests at and above a folder."""
    found: dict[str, str] = {}
    for top in (PurePosixPath(folder), *PurePosixPath(folder).parents):
        for glob, pattern in (pair for each in ECOSYSTEMS for pair in each.linters.pins.items()):
            path = str(top / glob)
            paths = matching(project.files, path) if "*" in glob else [path]
            for each in sorted(each for each in paths if each.count("/") == path.count("/"))[:_MAX_FILES]:
                pins = _pins(pattern, project.read(each))
                found |= {name: version for name, version in pins.items() if not found.get(name)}
    return found


@lru_cache(maxsize=32)
def _pins(pattern: str, text: str) -> Mapping[str, str]:
    """A pattern captures a name and a version, or else the version in a group that has the name."""
    found: dict[str, list[str]] = {}
    for match in re.finditer(pattern, text, re.MULTILINE):
        parts = [*match.groupdict(), *(group for group in match.groups() if group is not None)]
        name, version = parts
        found.setdefault(_normal(name), []).append(version.strip())
    return {name: " || ".join(dict.fromkeys(filter(None, each))) for name, each in found.items()}


def _normal(name: str) -> str:
    return name.lower().replace("_", "-")


def number(output: str) -> str:
    """Find the version in what a tool prints about itself, and not that of its compiler."""
    output = output.partition("built with")[0]
    return [*re.findall(r"\d+\.\d+(?:\.\d+)*(?:-(?:nightly|beta))?", output), ""][0]


def is_open(pin: str) -> bool:
    """A range, or no pin, leaves the choice to the project's environment."""
    return pin in _ANY or bool(re.search(r"[<>!~^]", pin))


def satisfies(version: str, pin: str) -> bool:
    """Understands pip's and npm's usual ranges. What it cannot read, such as a commit, is not satisfied."""
    if pin in ("nightly", "beta"):
        return version.endswith(pin)
    if pin in _ANY:
        return "-" not in version or pin != "stable"
    have = [int(part) for part in re.findall(r"\d{1,9}", version)]
    options = [each.strip() for each in pin.split("||")]
    return bool(have) and any(
        option
        and not _CLAUSE.sub("", option)
        and all(_holds(have, *each) for each in _CLAUSE.findall(option))
        for option in options
    )


def _holds(have: list[int], sign: str, version: str) -> bool:
    want = [int(part[:9]) for part in version.split(".")]
    if sign in _COMPARISONS:
        return bool(_COMPARISONS[sign]([*have, 0, 0, 0][:3], [*want, 0, 0, 0][:3]))
    first = next((at for at, part in enumerate(want) if part), len(want) - 1)
    fixed = {"^": first + 1, "~": min(2, len(want)), "~=": len(want) - 1}.get(sign, len(want))
    return have[:fixed] == want[:fixed] and have >= want
