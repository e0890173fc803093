"""`--sandbox none`: no isolation, but a scrubbed environment, the limits, and no orphans."""

import os
import shutil
import tempfile
from pathlib import Path

from doggedly.base.disk import copy_folder
from doggedly.sandbox import layers, private_files
from doggedly.sandbox.base import BaseSandbox, Request
from doggedly.sandbox.mounts import is_vacant, make_parents
from doggedly.sandbox.process import Job


class Unconfined(BaseSandbox):
    name = "none"

    def _place(self, request: Request) -> Path:
        return request.tree

    def _prepare(self, request: Request, job: Job) -> None:
        scratch = Path(tempfile.mkdtemp(prefix="doggedly-")).resolve()
        job.litter.append(str(scratch))
        (scratch / "home").mkdir()
        _supply_cache(request, scratch, job)
        _supply_git(request, scratch / "git", job)
        for path in request.readable:
            _supply(request, path, job)
        path_front = [_on_path(request, folder) for folder in request.environment.get("path", [])]
        job.argv = ["/bin/sh", *self._shell(request, path_front)]
        job.env = {
            "PATH": os.environ.get("PATH", os.defpath),
            "HOME": str(scratch / "home"),
            **request.variables(request.tree, scratch),
            **request.inherited(),
        }

    def _advice(self, complaint: str, networked: bool) -> str:
        return "Check that /bin/sh exists and that the disk has room."


def _supply_cache(request: Request, scratch: Path, job: Job) -> None:
    if not (cache := request.environment.get("cache")):
        return
    for where, source in layers.sources(cache, request.tree, same_place=False).items():
        point = Path(request.fill_in(where, request.tree, scratch))
        if where.startswith("{tree}"):
            if not (make_parents(request.tree, point, job) and is_vacant(point)):
                continue
            job.litter.append(str(point))
        if source and cache.get("fill") and not point.exists():
            point.symlink_to(source)
        elif source:
            copy_folder(source, point)


def _supply_git(request: Request, own: Path, job: Job) -> None:
    """Give the command a copy of the git folder that borrows its objects, since nothing here is read-only."""
    pointer = request.tree / ".git"
    if not request.git or os.path.lexists(pointer):
        return
    shutil.copytree(request.git, own, ignore=shutil.ignore_patterns("objects"))
    (own / "objects/info").mkdir(parents=True)
    (own / "objects/info/alternates").write_bytes(os.fsencode(request.git / "objects"))
    job.litter.append(str(pointer))
    pointer.write_bytes(os.fsencode(f"gitdir: {own}\n"))


def _supply(request: Request, path: Path, job: Job) -> None:
    """Link or copy a readable path into the tree in place of a mount, for as long as the command runs."""
    point = request.inside(path)
    if not point or not path.exists() or not make_parents(request.tree, point, job):
        return
    if os.path.lexists(point):
        if point.is_symlink() or not point.is_dir() or any(point.iterdir()):
            return
        point.rmdir()
    job.litter.append(str(point))
    if path in request.private("masked"):
        point.write_bytes(private_files.stand_in(path))
    elif path.is_file():
        shutil.copy2(path, point)  # through a link, it would find its neighbours in the checkout
    elif (path / "autoload.php").exists():
        copy_folder(path, point)  # Composer finds the project's code beside its own real place
    elif path.name == "node_modules":
        _mirror_packages(request, path, point)
    else:
        point.symlink_to(path)


def _mirror_packages(request: Request, source: Path, target: Path) -> None:
    """Link each package. A workspace's own packages are links into the checkout: turn those to the tree."""
    target.mkdir()
    for entry in source.iterdir():
        if entry.is_symlink():
            meant = Path(os.path.normpath(source / os.readlink(entry)))
            (target / entry.name).symlink_to(request.inside(meant) or entry)
        elif entry.is_dir() and (entry.name.startswith("@") or entry.name == ".bin"):
            _mirror_packages(request, entry, target / entry.name)
        elif entry.name not in (".cache", ".vite", ".vite-temp"):  # tools write to these
            (target / entry.name).symlink_to(entry)


def _on_path(request: Request, folder: str) -> str:
    """Return the tree's own version of a folder in the checkout, unless that only leads back there."""
    point = request.inside(Path(folder))
    return str(point) if point and point.resolve() == point else folder
