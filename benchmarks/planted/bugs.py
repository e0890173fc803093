"""Drawing bugs by seed, and judging what a tool made of one."""

import ast
import json
import re
import sys
from collections import Counter
from dataclasses import asdict, dataclass
from itertools import islice

from benchmarks.planted.mutations import KINDS, Mutation, compiles, draw, for_seed
from benchmarks.planted.packages import PACKAGES, run_tests
from doggedly.base.errors import DoggedlyError
from doggedly.base.text import one_line

MOST_FAILURES = 20
_TRIES = 6  # of one kind in one package, before the next package has its turn
_HANG_SECONDS = 15  # each suite takes about two


@dataclass(frozen=True)
class Bug:
    package: str
    path: str
    mutation: Mutation
    failing: list[str]
    error: str

    @property
    def id(self):
        """It names a folder that the tools can see, so it says nothing about the bug."""
        return f"{self.package}-{draw(self.path, self.mutation) % 16**6:06x}"

    @property
    def goal(self):
        """The same words for every tool. They do not say where the bug is."""
        tests = "\n".join(self.failing[:3])
        error = one_line(_without_places(self.error, self.package), 200)
        return f"Fix the bug that makes these tests fail:\n{tests}\nThe first fails with: {error}"

    def files(self, work):
        return _mutated(PACKAGES[self.package].files(work), self.path, self.mutation)


def _without_places(error, package):
    """An error may hold a file's path, or a module's name. All go, so that a gap tells nothing either."""
    error = re.sub(r"[\w./-]+\.py\b", "...", error)
    error = re.sub(rf"\b{package}(?:\.[a-z_]\w*)+", f"{package}...", error)
    return re.sub(r"(?<=\.\.\.)\.", "", error)


def _mutated(files, path, mutation):
    return files | {path: mutation.apply(files[path].decode()).encode()}


async def load(work, seed, count):
    """Drawn once. A larger count begins with the same bugs."""
    file = work / f"bugs-{seed}.json"
    rows = json.loads(file.read_text()) if file.exists() else []
    bugs = [Bug(**row | {"mutation": Mutation(**row["mutation"])}) for row in rows]
    if len(bugs) < count:
        bugs = await _plant(work, seed, count)
        file.with_suffix(".new").write_text(json.dumps([asdict(bug) for bug in bugs], indent=1))
        file.with_suffix(".new").replace(file)
    return bugs[:count]


async def _plant(work, seed, count):
    """The kinds take turns, and each goes to the package that has the fewest bugs so far."""
    for name in PACKAGES:
        await _passing(name, work)
    pools = {name: _candidates(name, work, seed) for name in PACKAGES}
    kinds, bugs = sorted(KINDS, key=lambda kind: draw(seed, kind)), []
    while len(bugs) < count:
        if not any(pools.values()):
            raise DoggedlyError(f"Only {len(bugs)} bugs fit. Lower --count.")
        kinds.append(kind := kinds.pop(0))
        used = Counter(bug.package for bug in bugs)
        for name in sorted(PACKAGES, key=lambda name: (used[name], draw(seed, kind, name))):
            if bug := await _find(name, kind, pools[name], work):
                print(f"planted {bug.id}: {kind}, {len(bug.failing)} failing", file=sys.stderr)
                bugs.append(bug)
                break
    return bugs


def _candidates(name, work, seed):
    package = PACKAGES[name]
    found = [
        (path, mutation)
        for path, data in package.files(work).items()
        if path.startswith(package.source) and path.endswith(".py")
        for mutation in for_seed(data.decode(), f"{name}/{path}", seed)
    ]
    return sorted(found, key=lambda candidate: draw(seed, candidate))


async def _find(name, kind, pool, work):
    """Takes what it tries out of the pool, and with a bug, all that would be too like it."""
    files = PACKAGES[name].files(work)
    for path, mutation in islice(_take(pool, kind, files), _TRIES):
        outcomes = await run_tests(_mutated(files, path, mutation), work, _HANG_SECONDS)
        if outcomes.finished and 1 <= len(outcomes.failed) <= MOST_FAILURES:
            pool[:] = [
                (other, each)
                for other, each in pool
                if other != path or (each.line != mutation.line and each.kind != kind)
            ]
            return Bug(name, path, mutation, list(outcomes.failed), next(iter(outcomes.failed.values())))
    return None


def _take(pool, kind, files):
    for path, mutation in [each for each in pool if each[1].kind == kind]:
        pool.remove((path, mutation))
        if compiles(mutation.apply(files[path].decode())):
            yield path, mutation


async def _passing(name, work):
    """The tests that pass on the release as it was published."""
    file = work / "downloads" / f"{name}-{PACKAGES[name].version}.passing.json"
    if not file.exists():
        outcomes = await run_tests(PACKAGES[name].files(work), work)
        if outcomes.failed or not (outcomes.finished and outcomes.passed):
            raise DoggedlyError(f"The tests of {name} fail here without any bug:\n{outcomes.output[-2000:]}")
        file.write_text(json.dumps(sorted(outcomes.passed)))
    return set(json.loads(file.read_text()))


async def judge(bug, result, work):
    """Only the source is taken from `result`. The tests and their settings are the release's."""
    package = PACKAGES[bug.package]
    original = package.files(work)
    source = {path: data for path, data in result.items() if path.startswith(package.source)}
    rest = {path: data for path, data in original.items() if not path.startswith(package.source)}
    outcomes = await run_tests(rest | source, work)
    red = await _passing(bug.package, work) - outcomes.passed
    fixed = outcomes.finished and not red
    code = [path for path in original if path.startswith(package.source) and path.endswith(".py")]
    restored = fixed and all(_meaning(original[path]) == _meaning(source.get(path, b"")) for path in code)
    return {"fixed": fixed, "restored": restored, "red": len(red)}


def _meaning(data):
    """Code without its layout, comments, docstrings or the order of its imports."""
    try:
        tree = ast.parse(data)
    except (SyntaxError, ValueError):
        return None
    imports = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            origin = getattr(node, "level", 0), getattr(node, "module", "")
            imports |= {(*origin, alias.name, alias.asname) for alias in node.names}
    for node in ast.walk(tree):
        if isinstance(getattr(node, "body", None), list):
            node.body = [statement for statement in node.body if not _aside(statement)]
    return imports, ast.dump(tree)


def _aside(statement):
    docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return docstring or isinstance(statement, ast.Import | ast.ImportFrom)
