"""Reading files that are in no commit: those supplied to tests, and those that a command left."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from doggedly.base.disk import in_thread
from doggedly.base.errors import ToolError
from doggedly.base.secrets import is_secret_file
from doggedly.git import queries
from doggedly.git.command import Git
from doggedly.git.edits import MAX_FILE_BYTES
from doggedly.git.paths import belongs_to_git, is_cache
from doggedly.git.store import Store
from doggedly.sandbox.environment import Environment
from doggedly.sandbox.private_files import Finder


@dataclass(frozen=True)
class LooseFiles:
    """Files that commands see and no commit has. No link leads out of them."""

    store: Store
    folder: Path
    tops: Sequence[str]
    """The files and folders in `folder` that may be read."""
    bounds: Sequence[Path]
    """Where links may lead."""
    private: Sequence[Path] = ()
    """Files and folders with credentials."""

    def holds(self, path: str) -> bool:
        return any(_is_under(path, top) for top in self.tops)

    async def read(self, path: str) -> bytes | None:
        def load() -> bytes | None:
            file = self._locate(path)
            if file is None or not os.path.isfile(file):
                return None
            if self._is_private(file):
                raise ToolError(f"{path} holds secrets, so it cannot be read.")
            if file.stat().st_size > MAX_FILE_BYTES or not os.access(file, os.R_OK):
                raise ToolError(f"{path} is unreadable, or larger than {MAX_FILE_BYTES >> 20} MiB.")
            return file.read_bytes()

        return await in_thread(load)

    async def names(self, folder: str) -> list[str]:
        """List the names that these files add to a folder. The name of a folder ends with a slash."""

        def listed() -> list[str]:
            place = self._locate(folder)
            if place and os.path.isdir(place) and os.access(place, os.R_OK):
                return [item.name + "/" * item.is_dir() for item in os.scandir(place)]
            prefix = f"{folder}/" if folder else ""
            below = [top for top in self.tops if top.startswith(prefix) and self._locate(top)]
            paths = [top.removeprefix(prefix) + "/" * os.path.isdir(self.folder / top) for top in below]
            return ["".join(path.partition("/")[:2]) for path in paths]

        return await in_thread(listed)

    async def search(self, pattern: str, *, under: str, limit: int) -> list[tuple[str, int, str]]:
        """Search these files. Installed packages are searched only when `under` lies in them."""
        if place := self._locate(under):
            hits = await self._grep(place.parent, pattern, limit, [place.name])
            return [(under + path.removeprefix(place.name), row, line) for path, row, line in hits]
        tops = [top for top in self.tops if _is_under(top, under) and self._locate(top)]
        # Installed packages would drown the project's own matches, so they are searched only by name.
        own = [
            top for top in tops if not is_cache(f"{top}/") and not (self.folder / top / "pyvenv.cfg").exists()
        ]
        return await self._grep(self.folder, pattern, limit, own) if own else []

    async def _grep(
        self, folder: Path, pattern: str, limit: int, paths: list[str]
    ) -> list[tuple[str, int, str]]:
        git = Git(folder, self.store.git.variables).using(
            GIT_WORK_TREE=str(folder), GIT_LITERAL_PATHSPECS="1"
        )
        hits = await queries.grep(git, pattern, limit, "--no-index", "--", *paths)
        return [hit for hit in hits if not self._is_private((folder / hit[0]).resolve())]

    def _is_private(self, real: Path) -> bool:
        return any(map(real.is_relative_to, self.private))

    def _locate(self, path: str) -> Path | None:
        if not self.holds(path) or not os.path.exists(self.folder / path):
            return None
        real = (self.folder / path).resolve()
        inside = next((str(real.relative_to(b.parent)) for b in self.bounds if real.is_relative_to(b)), None)
        return None if inside is None or is_secret_file(inside) or belongs_to_git(inside) else real


def supplied(store: Store, environment: Environment, finder: Finder) -> LooseFiles:
    """Return the checkout's files that commands are given. The sandbox mounts what each path leads to."""
    origin, readable = environment.get("origin"), environment.get("readable", [])
    folder = Path(origin or "/")
    inside = [Path(path) for path in readable if origin and folder in Path(path).parents]
    tops = [str(path.relative_to(folder)) for path in inside]
    private = [Path(path).resolve() for path in finder.private(environment)]
    return LooseFiles(store, folder, tops, [path.resolve() for path in inside], private)


def _is_under(path: str, folder: str) -> bool:
    return not folder or f"{path}/".startswith(f"{folder}/")
