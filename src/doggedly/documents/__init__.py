"""Local documents, web pages and search services."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from doggedly.base.downloads import Log
    from doggedly.base.settings import Settings
    from doggedly.documents.library import Library


def open_sources(home: Path, settings: Settings, log: Log | None = None) -> Library:
    """Make the Library. Nothing is read, created or contacted until it is needed."""
    from doggedly.documents.library import Library

    return Library(home / "index", timeout=min(settings.request_timeout, 60), log=log)
