"""How the ids of Cargo's tests relate to its targets and to the files of the tree."""

import posixpath
import re
from collections.abc import Collection, Mapping

from doggedly.core.ports.tests import Result
from doggedly.runners.results import read_text
from doggedly.runners.runner import Job

_INTEGRATION_TEST = re.compile(r"(?:^|/)tests/([\w-]+)(?:\.rs|/.+)$")
_PLACE = re.compile(r"\nat (.+\.rs):(\d{1,9}):(\d{1,9})$")
_MACRO = re.compile(r"[\w:]+!")


def options(job: Job) -> str:
    """Cargo's options for building only what the job needs, or "" when that takes everything."""
    if job.select:
        wanted = [_target(test) for test in job.select]
    else:
        # A source file may hold both unit tests and documentation tests, which no options select together.
        wanted = [_integration_test(file) for file in job.only]
    mixed = "--doc" in wanted and len(set(wanted)) > 1
    return "" if "" in wanted or mixed else " ".join(sorted(set(wanted)))


def names(job: Job) -> str:
    """The exact names to give the test programs, or "" for all tests."""
    found = [re.fullmatch(r".+?\.rs::([\w:#]+)", test) for test in job.select]
    return " ".join(sorted({name[1] for name in found if name})) if all(found) else ""


def _target(test: str) -> str:
    if " - " in test:
        return "--doc"
    root = test.partition("::")[0]
    if found := _integration_test(root):
        return found
    if f"/{root}".endswith("/lib.rs"):
        return "--lib"
    return "--bins" if re.search(r"(?:^|/)src/(?:main\.rs|bin/)", root) else ""


def _integration_test(file: str) -> str:
    found = _INTEGRATION_TEST.search(file)
    return f"--test={found[1]}" if found and "/src/tests/" not in f"/{file}" else ""


def locate(job: Job, results: Mapping[str, Result]) -> None:
    """Give each test the file of its module, and see which panics came from a check in test code."""
    files = frozenset(job.files)
    for test, result in results.items():
        root, *modules = test.split("::")
        if root == result["file"]:
            result["file"] = _module_file(root, modules[:-1], files)
        result["file"] = _in_tree(job, result["file"], files)
        place = _PLACE.search(result.get("message", "")) if result.get("crashed") else None
        if place and _is_check(job, _in_tree(job, place[1], files), int(place[2]), int(place[3])):
            del result["crashed"]


def _module_file(root: str, modules: list[str], files: Collection[str]) -> str:
    stems = [posixpath.join(posixpath.dirname(root), *modules[:n]) for n in range(len(modules), 0, -1)]
    return next((stem + end for stem in stems for end in (".rs", "/mod.rs") if stem + end in files), root)


def _in_tree(job: Job, file: str, files: Collection[str]) -> str:
    """Cargo's own paths start at the workspace, which is the command's folder or one above it."""
    parts = job.folder.split("/")
    paths = (posixpath.join(*parts[:n], file) for n in range(len(parts), 0, -1))
    return next((path for path in paths if path in files), file)


def _is_check(job: Job, file: str, line: int, column: int) -> bool:
    """An assertion with a message of its own reads like any panic, so the source must tell."""
    lines = (read_text(job.tree, file) or "").split("\n")
    macro = _MACRO.match(lines[line - 1], column - 1) if 0 < line <= len(lines) else None
    in_tests = re.search(r"(?:^|/)tests?(?:/|\.rs$)", file) or any("#[test]" in each for each in lines[:line])
    return macro is not None and ("assert" in macro[0] or bool(in_tests))
