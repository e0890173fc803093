"""The home folder and the settings file. The folder is kept private, and may also hold the user's files."""

import os
import re
import stat
import tomllib
import uuid
from contextlib import suppress
from pathlib import Path

import platformdirs

from doggedly.base.disk import disk_errors, put, remove
from doggedly.base.errors import DoggedlyError
from doggedly.base.text import Json

_MAX_FILE_BYTES = 100_000

_TRASH = ".doggedly_trash_"
_DIGEST = "[0-9a-f]{32}"
# For each folder of the home: what we call the things that we put there, and a file that we put in each.
FOLDERS = {
    "trees": (".+", ".records"),
    "repos": (rf"(new|{_DIGEST})\.git", "info/attributes"),
    "caches": (_DIGEST, "lock"),
    "setups": (_DIGEST, "lock"),
    "index": (rf"{_DIGEST}\.db(-wal|-shm)?", ""),
    "reports": (rf"{_DIGEST}\.json", ""),
    "demo": ("durations-[a-z0-9_]{8}", ".git"),
}


def home() -> Path:
    return Path(os.environ.get("DOGGEDLY_HOME") or platformdirs.user_data_path("doggedly"))


def user_file() -> Path:
    return Path(
        os.environ.get("DOGGEDLY_CONFIG") or platformdirs.user_config_path("doggedly") / "config.toml"
    )


def database_url() -> str | None:
    url = os.environ.get("DOGGEDLY_DB") or read_settings(user_file()).get("db")
    return str(url) if url else None


def read_settings(path: Path) -> Json:
    if not path.is_file():
        return {}
    try:
        with path.open("rb") as file:
            return parse_settings(file.read(_MAX_FILE_BYTES + 1), str(path))
    except OSError as error:
        raise DoggedlyError(f"Cannot read {path}: {error}.") from None


def parse_settings(data: bytes, name: str) -> Json:
    if len(data) > _MAX_FILE_BYTES:
        raise DoggedlyError(f"{name} is over {_MAX_FILE_BYTES:,} bytes. Settings never need that much.")
    try:
        return tomllib.loads(data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise DoggedlyError(f"Cannot read {name}: {error}. It must be TOML, saved as UTF-8.") from None


def made(home: Path, folder: str) -> list[Path]:
    """List what doggedly has made in one folder of the home. Nothing else there may be changed."""
    name, mark = FOLDERS[folder]
    return [
        path
        for path in sorted((home / folder).glob("*"))
        if re.fullmatch(name, path.name) and not path.is_symlink() and os.path.exists(path / mark)
    ]


def all_made(home: Path) -> list[Path]:
    return [path for folder in FOLDERS for path in made(home, folder)]


def private_folder(path: Path) -> None:
    """Create a folder, and any missing ones above it, for this user alone. One that exists stays as it is."""
    if not path.is_dir():
        private_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)


def salt(home: Path) -> str:
    """Read the home's random text. A digest that holds it can be exported, since no guess can be tried."""
    file = home / "reports" / "salt"
    with disk_errors():
        if not file.exists():
            private_folder(file.parent)
            put(file, uuid.uuid4().hex.encode())
        return file.read_text()


def private_database(file: Path) -> None:
    """Create a SQLite file for this user alone, or close it to others. Its logs get the same mode."""
    private_folder(file.parent)
    # Opening a file that exists would, on closing, drop the locks that SQLite holds on it in this process.
    with suppress(FileExistsError):
        os.close(os.open(file, os.O_CREAT | os.O_EXCL, 0o600))
    for suffix in ("", "-wal", "-shm"):
        restrict(Path(f"{file}{suffix}"))


def is_open(path: Path) -> bool:
    """Tell whether other users have any access to the path."""
    return os.path.exists(path) and bool(path.stat().st_mode & 0o077)


def restrict(path: Path) -> None:
    with suppress(OSError):  # it has just gone, is another user's, or is on a disk without modes
        if is_open(path):
            path.chmod(stat.S_IMODE(path.stat().st_mode) & 0o700)


def set_aside(path: Path, top: Path) -> None:
    """Move something into the trash of `top`, so that a kill cannot leave half of it in use."""
    path.rename(top / f"{_TRASH}{uuid.uuid4().hex}")


def empty_trash(top: Path) -> int:
    """Remove what was set aside in this folder, and return the bytes freed."""
    freed = 0
    for path in top.glob(f"{_TRASH}*"):
        with suppress(FileNotFoundError):  # another process is emptying it too
            freed += remove(path)
    return freed
