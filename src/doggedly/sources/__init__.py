"""Local documents, web pages and search services."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from doggedly.core.downloads import Log
    from doggedly.core.ports.sources import Sources
    from doggedly.core.settings import Settings


def open_sources(home: Path, settings: Settings, log: Log | None = None) -> Sources:
    """Nothing is read, created or contacted until it is needed."""
    from doggedly.sources.library import Library

    return Library(home / "index", timeout=min(settings.request_timeout, 60), log=log)
