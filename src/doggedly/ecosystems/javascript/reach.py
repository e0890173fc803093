"""The JavaScript test files that can reach a change: those that ran it, or that import it at any remove."""

import posixpath
import re
from dataclasses import replace

from doggedly.base.encoding import decode
from doggedly.ecosystems.common.reach import CannotTell, Question, by_imports, stem
from doggedly.ecosystems.common.report import Part
from doggedly.ecosystems.common.tree import Text
from doggedly.ecosystems.javascript.runners import SOURCE
from doggedly.git.changes import FileChange

_SETTINGS = re.compile(r"(?i)(?:^|/)(?:[^/]*(?:jest|vite|mocha|ava\b|setup)[^/]*|__mocks__/.*)$")
_COMPUTED = (
    r"""import\.meta\.glob|require\.context|\b(?:require|import)\(\s*(?:[^"'\s)]|["'][^"']*["']\s*\+)"""
)


async def reach(question: Question) -> Part:
    ran = [(change, _files_that_ran(question, change)) for change in question.changes]
    rest = [change for change, files in ran if files is None]
    part = await _by_imports(replace(question, changes=rest))
    return part | {"files": sorted(set(part["files"]).union(*(files for _, files in ran if files)))}


def _files_that_ran(question: Question, change: FileChange) -> set[str] | None:
    """Find the test files that ran the edited functions, if nothing else in the file has changed."""
    from doggedly.ecosystems import language_of  # which imports this module

    language, calls = language_of(change.path), question.calls
    if not calls or not language or change.path not in calls.functions or not change.new:
        return None
    old, new = decode(change.old or b""), decode(change.new)
    before, after = ({each.name: each for each in language.functions(text)} for text in (old, new))
    edited = [name for name in before if name not in after or before[name].shape != after[name].shape]
    # A new method is left to the imports, since it may override another.
    allowed = {*edited, *(name for name in after if name not in before and "." not in name)}
    for text, other, functions in ((old, new, before), (new, old, after)):
        at, rest = Text(text).line_at, language.changed_lines(other, text)
        for each in (functions[name] for name in allowed.intersection(functions)):
            rest.difference_update(range(at(each.start), at(each.end) + 1))
        if rest or language.unread_lines(text):
            return None
    had, has = ({each[:2] for each in language.modules.outline(change.path, t).imports} for t in (old, new))
    callers = [calls.callers(change.path, name) for name in edited]
    if not had <= has or not callers or any(each is None or each.ran_outside_tests for each in callers):
        return None
    return {test.file for each in callers if each for test in each.tests}


async def _by_imports(question: Question) -> Part:
    head = question.head
    loaders = [path for path in await head.matching(_COMPUTED) if SOURCE.search(path)]
    loaders = [path for path in loaders if not question.is_prose(path)]
    if loaders and not all(question.is_test(change.path) for change in question.changes):
        raise CannotTell(f"{loaders[0]} imports files whose names it computes")

    async def names(path: str) -> tuple[list[str], list[str]]:
        if _SETTINGS.search(path) and not question.is_test(path):
            raise CannotTell(f"{path} may load it for every test")
        if not SOURCE.search(path):
            return [], []
        words = [stem(path)]
        package = await head.text(await head.nearest(path, "package.json"))
        # A package's name, or that of its folder, leads to whichever file is its entry.
        if stem(path) == "index" or re.search(rf"""["'/]{re.escape(stem(path))}(?:\.\w+)*["']""", package):
            named = re.search(r'"name"\s*:\s*"([^"]+)"', package)
            words += [
                posixpath.basename(posixpath.dirname(path)),
                ".",
                "..",
                "@",
                "~",
                named[1] if named else "",
            ]
        return list(filter(None, words)), []

    return await by_imports(question, names)
