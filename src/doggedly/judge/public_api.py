"""Public names that a change took away, and imports that it broke.

Only the files that changed are read, and those that mention a name which went. Where a name could come from
something that cannot be seen, such as a base class in another package, it is taken to be there.
"""

import posixpath
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from doggedly.base.errors import ToolError
from doggedly.ecosystems import language_of
from doggedly.ecosystems.common.modules import Import, Snapshot
from doggedly.ecosystems.common.names import Names
from doggedly.git.changes import FileChange
from doggedly.git.repository import Repository
from doggedly.judge.paths import is_test, is_test_data
from doggedly.judge.verdict import Finding, first_flags

_NOT_SHIPPED = {
    *("doc", "docs", "example", "examples", "demo", "demos", "sample", "samples", "script", "scripts"),
    *("bench", "benches", "benchmark", "benchmarks", "tools", "fuzz", "dist", "build", "website"),
}
_INTERNAL = {"internal", "internals", "private", "vendor", "third_party", "node_modules"}
_MAX_LINES = 30
_MAX_IMPORTERS = 300


class ApiChanges(NamedTuple):
    findings: list[Finding]
    """The line number of a name that is gone is from the base."""
    broken_imports: list[str]
    """Their places."""


async def compare(repository: Repository, base: str, head: str, changes: Sequence[FileChange]) -> ApiChanges:
    changed = [change.path for change in changes if language_of(change.path) and not change.link]
    before, after = (Names(Snapshot(repository, commit, changed)) for commit in (base, head))
    comparison = _Comparison(before, after)
    notes = []
    try:
        await after.files.existing(changed)  # in one read, and not one by one
        for path in await before.files.existing(changed):
            await comparison.compare(path)
        await comparison.check_importers()
    except ToolError as error:
        notes.append(f"Not every import was checked: {error}")
    if before.files.cut_short or after.files.cut_short:
        notes.append("Not every import was checked: a name that went is mentioned in too many places.")
    found = first_flags(list(dict.fromkeys(comparison.found)), _MAX_LINES)
    found += [Finding("public_api", "flag", message=note) for note in notes]
    return ApiChanges(found, list(dict.fromkeys(comparison.broken)))


def _is_shipped(path: str) -> bool:
    parts = posixpath.splitext(path)[0].split("/")
    hidden = any(part.startswith(".") or part in _INTERNAL for part in parts) or parts[-1].endswith(".config")
    return not (hidden or is_test(path) or (parts[0] in _NOT_SHIPPED and len(parts) > 1))


class _Comparison:
    def __init__(self, before: Names, after: Names) -> None:
        self.found: list[Finding] = []
        self.broken: list[str] = []
        self._before = before
        self._after = after
        self._words: defaultdict[str, set[str]] = defaultdict(set)
        """What a file has to mention if the change broke one of its imports, by the word that comes first."""
        self._told: set[tuple[str, str]] = set()

    async def compare(self, path: str) -> None:
        modules = Names.modules_of(path)
        now = await modules.successor(self._after.files, path)
        names = await self._before.all_in(path)
        if now is None:
            self._words[""].add(modules.word(path))
            has_public = any(item.access == "public" for item in names.values())
            if has_public and _is_shipped(path) and await modules.is_entry(self._before.files, path):
                self._flag(path, 1, f"the public module `{modules.word(path) or path}` is gone")
                return
        kept = (await self._after.outline(now)).definitions if now else {}
        gone: set[str] = set()
        for name, definition in names.items():
            owner = name.rpartition(".")[0]
            is_local = definition.access == "hidden" and (modules.hides_from_neighbours or definition.origin)
            if owner in gone or is_local or (owner and definition.access != "public"):
                continue
            still = kept.get(name) or (await self._after.find(now, name) if now else None)
            if still and (still.access != "hidden" or definition.access == "hidden"):
                continue
            gone.add(name)
            if not owner:
                # What a module merely imported, such as `os`, is mentioned everywhere.
                borrowed = definition.kind in ("name", "module") and definition.access == "internal"
                module = modules.word(path)
                self._words[module if borrowed else ""].add(module if name == "default" else name)
            if definition.access == "public":
                await self._tell(path, name, definition.line)

    async def _tell(self, path: str, name: str, line: int) -> None:
        """Once, if users could reach it through some file and now cannot."""
        was = await self._before.find(path, name)
        home = (was.path, was.definition.name) if was and was.definition else (path, name)
        if home in self._told or await self._is_deleted(path, name):
            return
        async for entry, alias in self._before.entries(path, name, _is_shipped):
            successor = await Names.modules_of(entry).successor(self._after.files, entry)
            still = await self._after.find(successor, alias) if successor else None
            if not still or still.access == "hidden":
                self._told.add(home)
                kind = was.definition.kind if was and was.definition else "name"
                shown = alias.replace(".", Names.modules_of(path).separator)
                what = "default export" if alias == "default" else f"public {kind} `{shown}`"
                self._flag(path, line, f"the {what} is gone")
                return

    def _flag(self, path: str, line: int, message: str, *, on_base: bool = True) -> None:
        self.found.append(Finding("public_api", "flag", path, line, message, on_base=on_base))

    async def _is_deleted(self, path: str, name: str) -> bool:
        """A module whose file went is told where that file is compared."""
        file = await Names.modules_of(path).submodule(self._before.files, path, name)
        return file is not None and not await self._after.files.first([file])

    async def check_importers(self) -> None:
        mentioning: dict[str, None] = {}
        for first, group in self._words.items():
            mentioning |= dict.fromkeys(await self._after.files.mentioning(group, after=first))
        words = {word for group in self._words.values() for word in group if word}
        importers = [path for path in mentioning if language_of(path) and not is_test_data(path)]
        self._after.files.cut_short |= len(importers) > _MAX_IMPORTERS
        for path in await self._after.files.existing(importers[:_MAX_IMPORTERS]):
            for item in (await self._after.outline(path)).imports:
                if item.name in words or any(word in item.module for word in words):
                    await self._check_import(path, item)

    async def _check_import(self, path: str, item: Import) -> None:
        if await self._after.imports(path, item) is not False or not await self._before.imports(path, item):
            return
        if _is_shipped(path):
            self.broken.append(f"{path}:{item.line}")
        what = f"`{item.name}` from `{item.module}`, which no longer has it"
        self._flag(
            path,
            item.line,
            "imports " + (what if item.name else f"`{item.module}`, which is gone"),
            on_base=False,
        )
