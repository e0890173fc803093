"""The JavaScript tests that can reach a change: the test files that import it, at any remove."""

import posixpath
import re

from doggedly.ecosystems.common.reach import CannotTell, Question, by_imports, stem
from doggedly.ecosystems.common.report import Part
from doggedly.ecosystems.javascript.runners import SOURCE

_SETTINGS = re.compile(r"(?i)(?:^|/)(?:[^/]*(?:jest|vite|mocha|ava\b|setup)[^/]*|__mocks__/.*)$")
_COMPUTED = (
    r"""import\.meta\.glob|require\.context|\b(?:require|import)\(\s*(?:[^"'\s)]|["'][^"']*["']\s*\+)"""
)


async def reach(question: Question) -> Part:
    head = question.head
    loaders = [path for path in await head.matching(_COMPUTED) if SOURCE.search(path)]
    if loaders := [path for path in loaders if not question.is_prose(path)]:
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
