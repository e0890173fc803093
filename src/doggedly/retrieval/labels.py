"""What a document is called, to a model and to a reader."""

import os
from collections.abc import Sequence
from pathlib import PurePath


def short_path(location: str, paths: Sequence[str]) -> str:
    """The path from the folder that all of `paths` are in, which tells 2023/policy.md from 2024/policy.md."""
    if not paths or not os.path.isabs(location):
        return location
    root, path = os.path.commonpath(paths), PurePath(location)
    if location == root:
        return path.name
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else location
