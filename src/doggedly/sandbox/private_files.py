"""Finding the files with credentials among those that the sandbox shares, such as a virtual environment's."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from doggedly.base import secrets
from doggedly.base.errors import DoggedlyError
from doggedly.base.secrets import Origin
from doggedly.sandbox.environment import Environment, PrivateFiles

MAX_FOLDERS = 200_000

# Where people and installers leave credentials. The packages themselves are other people's published code.
_IN_PYTHON = [
    *("bin/activate", "bin/activate_this.py", "bin/*[a-z]activate", "bin/.*", "bin/*.env"),
    *("etc/conda/*/*", "etc/pip.conf", "src/*/.env*", "src/*/.git/config"),
    *("lib/*/*-packages/*.pth", "lib/*/*-packages/*customize.py", "lib/*/*-packages/.env*"),
    "lib/*/*-packages/*.dist-info/direct_url.json",
]
_IN_NODE_MODULES = [".*", "*/.env*", "*/.npmrc", "[@.]*/*/.env*", "@*/*/.npmrc", ".prisma/client/*.js"]
_NOT_FOR_TESTS_IN_PYTHON = [
    *("envs", "conda-meta/state", "conda-meta/history", "bin/Activate.ps1"),
    *(f"bin/activate.{shell}" for shell in ("csh", "fish", "nu", "bat", "ps1")),
]
_SETTINGS = re.compile(r"\.(?:ya?ml|ini|cfg|co?nf|properties|xml|txt|toml|json)")
_MAX_SETTINGS_BYTES = 64 << 10
# Bundlers write the values of `.env` into their caches. Programs that packages download must stay.
_CACHES_IN_NODE_MODULES = (".cache/*", ".vite", ".vite-temp")
_DOWNLOADS = re.compile(r"(?i)memory-server|mongodb|prisma|puppeteer|playwright|cypress")
_HARMLESS_IN_PYTHON = ("pyvenv.cfg", ".gitignore", ".lock", "CACHEDIR.TAG")
_FULL_OF_CHECKSUMS = re.compile(
    r".*\.(?:lock|sum)|.*-lock\.\w+|direct_url\.json|\.modules\.yaml|\.yarn-.*|\.pnp.*"
)


class Finder:
    """Searches what an environment shares at each start and resume: keys may be added while a run waits."""

    def __init__(self) -> None:
        self._found: dict[str, PrivateFiles] = {}

    def private(self, environment: Environment) -> PrivateFiles:
        readable, found = environment.get("readable", []), PrivateFiles()
        for path in readable:
            if path not in self._found:
                self._found[path] = _in_shared(Path(path), path in environment.get("disposable", []))
            found |= self._found[path]
        found |= environment.get("private", {})
        # A folder that holds something which is shared by name cannot be hidden.
        parents = {str(parent) for path in readable for parent in Path(path).parents}
        return {path: treatment for path, treatment in found.items() if path not in parents}


def _in_shared(path: Path, is_the_projects: bool) -> PrivateFiles:
    if is_the_projects and not any(part in ("node_modules", ".yarn") for part in path.parts[-2:]):
        files = _files_in(path) if path.is_dir() else [path]
        return {str(file): "masked" for file in with_secrets(files, "generated")}
    if path.is_file():
        return {str(path): "given"} if origin_of(path) == "secret" else {}
    return in_installation(path.parent if path.name in ("bin", "lib") else path)


def in_installation(folder: Path) -> PrivateFiles:
    """Find what commands must not see of a folder, if it is a Python environment or `node_modules`."""
    if folder.name == "node_modules":
        hidden = [
            path for path in _matching(folder, _CACHES_IN_NODE_MODULES) if not _DOWNLOADS.search(path.name)
        ]
        suspects = _IN_NODE_MODULES
    elif (folder / "pyvenv.cfg").is_file() or any(folder.glob("lib/python3*/os.py")):
        hidden = [
            path for path in folder.iterdir() if path.is_file() and path.name not in _HARMLESS_IN_PYTHON
        ]
        hidden += [folder / name for name in _NOT_FOR_TESTS_IN_PYTHON]
        hidden += [path for path in folder.iterdir() if path.is_dir() and secrets.is_secret_file(path.name)]
        suspects = _IN_PYTHON
    else:
        return {}
    found: PrivateFiles = {str(path): "masked" for path in with_secrets(_matching(folder, suspects))}
    return found | {str(path): "hidden" for path in hidden if path.exists() and not path.is_symlink()}


def in_folder(folder: Path, ignored: Iterable[Path]) -> PrivateFiles:
    """Find what commands must not see of a user's folder that is shared whole. Git ignores `ignored`."""
    files = [*_named_like_secrets(folder, _files_in(folder)), folder / ".git/config", *ignored]
    found: PrivateFiles = {str(path): "masked" for path in with_secrets(files)}
    for inner in folder.iterdir():
        if os.access(inner, os.R_OK) and inner.is_dir() and not inner.is_symlink():
            found |= in_installation(inner)
    return found


def in_given(path: Path) -> PrivateFiles:
    """Find the files with secrets in a file or folder that the user has given to commands by name."""
    if not path.is_dir():
        return {str(path): "given"} if with_secrets([path.resolve()]) else {}
    files = list(_files_in(path))
    settings = (each for each in files if _SETTINGS.fullmatch(each.suffix) and each.is_file())
    small = [each for each in settings if each.stat().st_size <= _MAX_SETTINGS_BYTES]
    found = with_secrets(dict.fromkeys([*_named_like_secrets(path, files), *small]))
    given: PrivateFiles = {str(each): "given" for each in found}
    return given | in_installation(path)


def _named_like_secrets(folder: Path, files: Iterable[Path]) -> Iterator[Path]:
    return (path for path in files if secrets.is_secret_file(str(path)[len(str(folder)) :]))


def _files_in(folder: Path) -> Iterator[Path]:
    """Yield a folder's files at any depth, except in installed packages and git's own folder."""
    for count, (parent, folders, files) in enumerate(os.walk(folder)):
        if count == MAX_FOLDERS:
            raise DoggedlyError(
                f"{folder} has over {MAX_FOLDERS:,} folders, too many to check for secrets before commands "
                "see them. Use only the folder that they need."
            )
        folders[:] = [name for name in folders if name not in (".git", "node_modules", "site-packages")]
        yield from (Path(parent, name) for name in files)


def with_secrets(paths: Iterable[Path], origin: Origin | None = None) -> list[Path]:
    """List the regular files that hold a secret. `origin` is for those whose names do not tell it."""

    def has_secret(path: Path) -> bool:
        by_name = origin_of(path)
        judged = origin if origin and by_name in ("private", "settings") else by_name
        return judged == "secret" or bool(secrets.find_in_file(read(path), judged))

    return [path for path in paths if path.is_file() and not path.is_symlink() and has_secret(path)]


def origin_of(path: Path) -> Origin:
    if secrets.is_secret_file("/".join(path.parts[-2:])):
        return "secret"
    if path.suffix == ".pth" or ".prisma" in path.parts:
        return "generated"
    if _FULL_OF_CHECKSUMS.fullmatch(path.name):
        return "source"
    is_settings = _SETTINGS.fullmatch(path.suffix) if path.suffix else path.parent.name != "bin"
    return "settings" if is_settings else "private"


def stand_in(path: Path) -> bytes:
    return secrets.stand_in(read(path), origin_of(path))


def read(path: Path) -> bytes:
    """Read one byte more of a file than is searched for secrets, so that a larger file can be told."""
    try:
        with path.open("rb") as file:
            return file.read(secrets.MAX_FILE_BYTES + 1)
    except OSError:
        return b""


def _matching(folder: Path, patterns: Iterable[str]) -> Iterator[Path]:
    """Yield glob matches behind no link, which may lead to a folder shared elsewhere or not at all."""
    real = folder.resolve()
    paths = (path for pattern in patterns for path in sorted(folder.glob(pattern)))
    return (path for path in paths if path.resolve() == real / path.relative_to(folder))
