"""The code that new tests are about, for a change that is nothing but tests."""

import posixpath
import re
from collections.abc import Iterable

from doggedly.core.document import decode
from doggedly.core.ports.tests import Report
from doggedly.core.ports.workspace import Repository
from doggedly.judge.parts import Parts
from doggedly.languages import language_of
from doggedly.proof import reports
from doggedly.proof.case_sources import TestVersions
from doggedly.proof.changed_code import SourceFile
from doggedly.proof.paths import is_auxiliary, is_test

_MAX_FILES = 40


def written_tests(parts: Parts, before: Report | None, after: Report) -> dict[str, str]:
    """The passing tests that are new or edited, each with its source."""
    versions, found = TestVersions(parts.all), {}
    for test in reports.with_status(after, "passed"):
        file = after["results"][test]["file"]
        is_new = before is not None and test not in before["results"] and versions.touches(file)
        if is_new or versions.edited(test, file):
            found[test] = version.text if (version := versions.new(test, file)) else ""
    return found


async def subjects(repository: Repository, parts: Parts, tests: Iterable[str]) -> list[SourceFile]:
    """The functions that the tests' sources name, in the files that the tests name or lie beside."""
    added = set(re.findall(r"\w+", "\n".join(tests)))
    mentioned: set[str] = set()
    for change in (*parts.tests, *parts.code):
        mentioned.update(re.findall(r"\w+", f"{change.path}\n{decode(change.new or b'')}"))
    folders = {posixpath.dirname(change.path) for change in (*parts.tests, *parts.code)}

    def likelihood(path: str) -> int:
        *above, name = path.split("/")
        named = name.partition(".")[0] in mentioned
        return 2 * named + (posixpath.dirname(path) in folders or not mentioned.isdisjoint(above))

    paths = [path for path in await repository.files(parts.head) if language_of(path)]
    paths = sorted((path for path in paths if not is_test(path) and not is_auxiliary(path)), key=likelihood)
    found = []
    for path, data in sorted((await repository.read(parts.head, paths[::-1][:_MAX_FILES])).items()):
        language, source = language_of(path), decode(data)
        assert language
        functions = [
            each for each in language.functions(source) if not added.isdisjoint(each.name.split("."))
        ]
        if lines := frozenset(line for function in functions for line in function.body):
            found.append(
                SourceFile(
                    path=path, language=language, data=data, source=source, lines=lines, functions=functions
                )
            )
    # Tests call helpers from everywhere. A file that a test file is named after is what they are about.
    stems = {word for change in parts.all for word in _words_of_name(change.path)}
    return [file for file in found if stems.issuperset(_words_of_name(file.path))] or found


def _words_of_name(path: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", posixpath.basename(path).rpartition(".")[0].lower())
