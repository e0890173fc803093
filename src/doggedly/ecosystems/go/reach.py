"""The Go tests that can reach a change: those of its packages, and of the packages that import them."""

import posixpath
import re
from collections import defaultdict

from doggedly.ecosystems.common.reach import CannotTell, Question, by_imports
from doggedly.ecosystems.common.report import Part


async def reach(question: Question) -> Part:
    packages, seen = defaultdict[str, list[str]](list), set[tuple[str, bool]]()
    for path in question.files:
        packages[posixpath.dirname(path)] += [path] * path.endswith(".go")

    async def names(path: str) -> tuple[list[str], list[str]]:
        folder, is_test = posixpath.dirname(path), path.endswith("_test.go")
        if not path.endswith(".go") or (folder, is_test) in seen:
            return [], []
        seen.add((folder, is_test))
        if is_test:
            return [], [each for each in packages[folder] if each.endswith("_test.go")]
        if re.search(r"(?m)^package main\b", await question.head.text(path)):
            await _refuse_if_tests_start_programs(question, path)
        module = re.search(r'(?m)^module\s+"?([^\s"]+)', await question.head.text(f"./{folder}/go.mod"))
        return [module[1] if module else posixpath.basename(folder)], packages[folder]

    part = await by_imports(question, names)
    return Part(files=[path for path in part["files"] if path.endswith("_test.go")], skip=[])


async def _refuse_if_tests_start_programs(question: Question, path: str) -> None:
    if any(each.endswith("_test.go") for each in await question.head.matching(r"exec\.Command|testscript\.")):
        raise CannotTell(f"a test may build and start {path}")
