"""Where the home folder, the settings file and the database are."""

import os
import tomllib
from pathlib import Path

import platformdirs

from doggedly.core.errors import DoggedlyError
from doggedly.core.run import Json

_MAX_FILE_BYTES = 100_000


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
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise DoggedlyError(f"{path} is over {_MAX_FILE_BYTES:,} bytes. Settings never need that much.")
        data = path.read_bytes()
        return tomllib.loads(data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise DoggedlyError(f"Cannot read {path}: {error}. It must be TOML, saved as UTF-8.") from None
