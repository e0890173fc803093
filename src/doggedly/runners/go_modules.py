"""The import paths of a tree's Go packages."""

import posixpath
import re
from collections.abc import Iterable

from doggedly.runners.results import read_text
from doggedly.runners.runner import Job


def packages(job: Job, files: Iterable[str]) -> dict[str, str]:
    """The package of each of these files that lies in a module."""
    modules = {}
    for file in (file for file in job.files if posixpath.basename(file) == "go.mod"):
        if found := re.search(r'(?m)^module\s+"?([^\s"]+)', read_text(job.tree, file) or ""):
            modules[posixpath.dirname(file)] = found[1]
    paths = {}
    for file in files:
        top = max((top for top in modules if not top or file.startswith(top + "/")), key=len, default=None)
        if top is not None:
            paths[file] = posixpath.dirname(posixpath.join(modules[top], file[len(top) :].lstrip("/")))
    return paths
