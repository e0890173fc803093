"""Following names from file to file in one commit: through imports, wildcards and base classes."""

from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from typing import NamedTuple

from doggedly.ecosystems import language_of
from doggedly.ecosystems.common.modules import UNKNOWN, Access, Definition, Import, Modules, Outline, Snapshot

_MAX_STEPS = 20
_MAX_FILES = 300
_Trail = tuple[tuple[str, str], ...]


class Found(NamedTuple):
    access: Access
    """Under the name that was asked for."""
    path: str = ""
    definition: Definition | None = None
    """The original, or None if the name only might be there."""


_PERHAPS = Found("internal")


class Names:
    def __init__(self, files: Snapshot) -> None:
        self.files = files
        self._outlines: dict[str, Outline] = {}

    @staticmethod
    def modules_of(path: str) -> Modules:
        language = language_of(path)
        assert language, path
        return language.modules

    async def outline(self, path: str) -> Outline:
        if path not in self._outlines:
            self._outlines[path] = self.modules_of(path).outline(path, await self.files.text(path))
        return self._outlines[path]

    async def all_in(self, path: str, seen: set[str] | None = None) -> dict[str, Definition]:
        """Its own definitions, and those that it takes with wildcards."""
        seen = seen if seen is not None else {path}
        outline, found = await self.outline(path), {}
        for origin, access in outline.wildcards:
            target = await self._resolve(path, origin)
            if target and target not in seen and len(seen) < _MAX_FILES:
                seen.add(target)
                for name, item in (await self.all_in(target, seen)).items():
                    if item.access == "public" and "." not in name and name != "default":
                        found[name] = replace(item, line=origin.line, access=access)
        return found | outline.definitions

    async def find(self, path: str, name: str, trail: _Trail = ()) -> Found | None:
        if (path, name) in trail or len(trail) > _MAX_STEPS:
            return None if (path, name) in trail else _PERHAPS
        trail = (*trail, (path, name))
        if found := await self._defined(path, name, trail):
            return found
        if "." in name:
            return await self._member(path, name, trail)
        if file := await self.modules_of(path).submodule(self.files, path, name):
            return Found("internal", file, Definition(name, "module", 1, "internal"))
        outline, perhaps = await self.outline(path), None
        for origin, access in outline.wildcards:
            target = await self._resolve(path, origin)
            found = await self.find(target, name, trail) if target else _PERHAPS
            if found and found.access != "hidden":
                if found.definition:
                    return found._replace(access=access)
                perhaps = perhaps or (found if access != "hidden" else None)
        return _PERHAPS if outline.dynamic or name in outline.generated else perhaps

    async def imports(self, importer: str, item: Import) -> bool | None:
        """Whether the import works. None if that cannot be told."""
        modules = self.modules_of(importer)
        target = await self._resolve(importer, item)
        if not target or not item.name:
            return bool(target)
        found = await self.find(target, item.name)
        if not found or (found.access == "hidden" and modules.hides_from_neighbours):
            return False
        return True if found.definition else None

    async def entries(
        self, path: str, name: str, counts: Callable[[str], bool]
    ) -> AsyncIterator[tuple[str, str]]:
        """The files from which users are meant to import this, and its name in each."""
        top, dot, member = name.partition(".")
        home = await self.find(path, top) if member else None
        if home and home.definition:
            path, top = home.path, home.definition.name
        waiting, seen = [(path, top)], {(path, top)}
        while waiting and len(seen) < _MAX_FILES:
            file, alias = waiting.pop(0)
            found, modules = await self.find(file, alias), self.modules_of(file)
            if (
                found
                and found.access == "public"
                and counts(file)
                and await modules.is_entry(self.files, file)
            ):
                yield file, alias + dot + member
            further = [pair async for pair in self._passed_on(file, alias) if pair not in seen]
            seen.update(further)
            waiting += further

    async def _passed_on(self, path: str, name: str) -> AsyncIterator[tuple[str, str]]:
        mentioning = await self.files.mentioning([self.modules_of(path).word(path)])
        others = [
            other
            for other in await self.files.existing(filter(language_of, mentioning))
            if _may_pass_on(await self.files.text(other), name)
        ]
        self.files.cut_short |= len(others) > _MAX_FILES
        for other in dict.fromkeys([path, *others[:_MAX_FILES]]):
            outline = await self.outline(other)
            named = [
                (item.origin, item.name)
                for item in outline.definitions.values()
                if item.origin and item.origin.name == name
            ]
            for origin, alias in [
                *named,
                *((origin, name) for origin, access in outline.wildcards if access == "public"),
            ]:
                if await self._resolve(other, origin) == path:
                    yield other, alias

    async def _resolve(self, importer: str, item: Import) -> str | None:
        return (
            await self.modules_of(importer).resolve(self.files, importer, item.module)
            if item.module
            else importer
        )

    async def _defined(self, path: str, name: str, trail: _Trail) -> Found | None:
        files = [path]
        if name not in (await self.outline(path)).definitions:
            files = await self.files.existing(await self.modules_of(path).companions(self.files, path, name))
        perhaps = None
        for file in files:
            outline = await self.outline(file)
            if item := outline.definitions.get(name):
                target = await self._resolve(file, item.origin) if item.origin and item.origin.name else None
                original = (
                    await self.find(target, item.origin.name, trail) if target and item.origin else None
                )
                # An import that is broken is told as that, and still counts here.
                return (
                    original._replace(access=item.access)
                    if original and original.definition
                    else Found(item.access, file, item)
                )
            if outline.dynamic or name.rpartition(".")[2] in outline.generated:
                perhaps = _PERHAPS
        return perhaps

    async def _member(self, path: str, name: str, trail: _Trail) -> Found | None:
        owner_name, _, member = name.rpartition(".")
        owner = await self.find(path, owner_name, trail)
        if not owner or not owner.definition:
            return owner
        if found := await self._defined(owner.path, f"{owner.definition.name}.{member}", trail):
            return found
        if owner.definition.kind not in ("class", "type", "module", "function"):
            return _PERHAPS
        for base in owner.definition.bases:
            if base == UNKNOWN or not await self.find(owner.path, base, trail):
                return _PERHAPS
            if found := await self.find(owner.path, f"{base}.{member}", trail):
                return found
        return None


def _may_pass_on(source: str, name: str) -> bool:
    """Only to spare the parsing of most files."""
    return any(sign in source for sign in (name, "import *", "export *", "::*"))
