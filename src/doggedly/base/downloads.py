"""Loading a model from the Hugging Face Hub. The hub is never contacted without saying so."""

import io
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from doggedly.base.text import printable

T = TypeVar("T")
Log = Callable[[str], None]
"""Adds a line to a run's log. It is called from threads that have no event loop."""

_SECONDS_BETWEEN_LINES = 5


def load_from_hub(name: str, files: list[str], load: Callable[[Path], T], *, what: str, log: Log | None) -> T:
    """Load a model from a folder or by its id, fetching the `files` patterns. It blocks, so use a thread.

    A model that is on disk and loads is used without asking the hub for a newer one.
    """
    if (folder := Path(name).expanduser()).is_dir():
        return load(folder)

    from huggingface_hub import constants, model_info, snapshot_download

    try:
        return load(Path(snapshot_download(name, allow_patterns=files, local_files_only=True)))
    except Exception as error:  # Each library has errors of its own for a file that is missing.
        if isinstance(error, ImportError):
            raise

    def tell(line: str) -> None:
        # Also printed, because a download can begin before there is a run whose log could be followed.
        with suppress(OSError):
            print(printable(line), file=sys.stderr, flush=True)
        if log:
            log(line)

    host = urlsplit(constants.ENDPOINT).netloc.rpartition("@")[2]
    tell(f"Downloading {what} {name} from {host} to {constants.HF_HUB_CACHE}.")
    model_info(name, timeout=10)  # Behind a firewall, the download itself would wait for minutes.
    folder = Path(snapshot_download(name, allow_patterns=files, tqdm_class=_progress_lines(name, tell)))
    size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    tell(f"Downloaded {name}: 100% of {size / 1e6:,.1f} MB.")
    return load(folder)


def _progress_lines(name: str, tell: Log) -> Any:
    """Make a progress bar for the hub's client that writes lines, which suit a log as well as a terminal."""
    from tqdm import tqdm  # type: ignore[import-untyped]

    class Lines(tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, **options: Any) -> None:
            # The client also makes a bar that counts files, and one whose total is a guess.
            self._counts = options.get("unit") == "B" and "total" in options.get("bar_format", "total")
            self._due = 0.0
            options.pop("name", None)
            super().__init__(*args, **options | {"file": io.StringIO(), "disable": False})

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            if self._counts and self.n < (self.total or 0) and time.monotonic() >= self._due:
                self._due = time.monotonic() + _SECONDS_BETWEEN_LINES
                tell(f"Downloading {name}: {self.n / self.total:.0%} of {self.total / 1e6:,.1f} MB.")

    return Lines
