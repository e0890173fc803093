"""Which host folders a confined command sees, and where."""

import csv
import io
import shutil
import uuid
from dataclasses import dataclass
from pathlib import Path

from doggedly.base.disk import copy_folder
from doggedly.sandbox import layers, private_files
from doggedly.sandbox.base import TEMPORARY, Request
from doggedly.sandbox.process import Job

SYSTEM = tuple(Path("/", name) for name in ("usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32"))


@dataclass(frozen=True)
class Mount:
    source: Path
    target: Path
    writable: bool = False
    layer: Path | None = None
    """Makes it an overlay. Writes go to `upper` in this folder, beside the kernel's `work`."""
    link: bool = False
    """It may be a link to `source` instead, which is mounted too."""


def plan_mounts(request: Request, place: Path, job: Job, *, overlays: bool = False) -> list[Mount]:
    """List a command's mounts, outermost first. It makes mount points in the tree, for the job to remove."""
    mounts = [Mount(request.tree, place, writable=True), *_cache_mounts(request, place, job, overlays)]
    if request.exchange:
        mounts.append(Mount(request.exchange.resolve(), request.exchange.absolute(), writable=True))
    if request.git and _make_mount_point(request.tree, request.tree / ".git", True, job):
        mounts.append(Mount(request.git, place / ".git"))
    outer: list[Path] = [*SYSTEM]
    inner: list[Path] = []
    for path in request.readable:
        point = request.inside(path)
        covered = inner if point else outer
        if not path.exists() or any(path.is_relative_to(other) for other in covered):
            continue
        if point and str(path) in request.environment.get("disposable", []) and not is_vacant(point):
            continue
        if point is None or _make_mount_point(request.tree, point, path.is_dir(), job):
            covered.append(path)
            mounts.append(_readable_mount(request, path, job, overlays))
    mounts += _stand_ins(request, [*outer, *inner], job)
    # The last mount of a target wins, and a container refuses two.
    return sorted({mount.target: mount for mount in mounts}.values(), key=lambda mount: mount.target)


def _stand_ins(request: Request, shared: list[Path], job: Job) -> list[Mount]:
    """List the mounts that cover the private files within what is shared."""
    hidden = request.private("hidden")
    paths = [path for path in [*hidden, *request.private("masked")] if any(map(path.is_relative_to, shared))]
    layer = new_layer(request.tree, job) if paths else Path()
    mounts = []
    for number, path in enumerate(paths):
        if any(other in path.parents for other in hidden):
            continue
        source = layer / str(number)
        if path.is_dir():
            source.mkdir()
        else:
            source.write_bytes(b"" if path in hidden else private_files.stand_in(path))
            shutil.copymode(path, source)
        mounts.append(Mount(source, path, writable=True))
    return mounts


def new_layer(beside: Path, job: Job) -> Path:
    """Make a scratch folder for an overlay on the tree's disk, since a build may not fit in memory."""
    layer = beside.with_name(f".{beside.name}.{uuid.uuid4().hex}")
    job.litter.append(str(layer))
    for name in ("upper", "work"):
        (layer / name).mkdir(parents=True)
    return layer


def _readable_mount(request: Request, path: Path, job: Job, overlays: bool) -> Mount:
    if str(path) in request.environment.get("disposable", []):
        if path.is_file():
            stand_in = shutil.copy2(path, new_layer(request.tree, job) / "file")
            return Mount(Path(stand_in), path, writable=True)
        if overlays:
            return Mount(path.resolve(), path, layer=new_layer(request.tree, job))
    # A program finds its own files from where it really is.
    shown = any(path.resolve().is_relative_to(other) for other in [*SYSTEM, *request.readable])
    return Mount(
        path.resolve(), path, link=shown and path.is_symlink() and path.is_file() and not request.inside(path)
    )


def _cache_mounts(request: Request, place: Path, job: Job, overlays: bool) -> list[Mount]:
    if not (cache := request.environment.get("cache")):
        return []
    mounts = []
    for where, source in layers.sources(cache, request.tree, same_place=True).items():
        target = Path(request.fill_in(where, place, TEMPORARY))
        point = request.tree / target.relative_to(place) if where.startswith("{tree}") else None
        if point and not (is_vacant(point) and _make_mount_point(request.tree, point, True, job)):
            continue
        if source and cache.get("fill"):
            mounts.append(Mount(source, target, writable=True))
        elif source and overlays:
            mounts.append(Mount(source, target, layer=new_layer(request.tree, job)))
        else:
            stand_in = new_layer(request.tree, job) / "upper"
            if source:
                copy_folder(source, stand_in)
            mounts.append(Mount(stand_in, target, writable=True))
    return mounts


def is_vacant(point: Path) -> bool:
    """Tell whether a mount point is absent or empty, since a mount must not hide files of the commit."""
    return not point.is_symlink() and (not point.exists() or (point.is_dir() and not any(point.iterdir())))


def _make_mount_point(tree: Path, point: Path, is_folder: bool, job: Job) -> bool:
    if not make_parents(tree, point, job) or point.is_symlink():
        return False
    if point.exists():
        return point.is_dir() if is_folder else point.is_file()
    job.litter.append(str(point))
    if is_folder:
        point.mkdir()
    else:
        point.touch()
    return True


def make_parents(tree: Path, point: Path, job: Job) -> bool:
    """Make a mount point's parents, unless a file or a link, which may lead anywhere, is in the way."""
    folder = tree
    for part in point.relative_to(tree).parts[:-1]:
        folder /= part
        if folder.is_symlink() or (folder.exists() and not folder.is_dir()):
            return False
        if not folder.exists():
            job.parents.append(str(folder))
            folder.mkdir()
    return True


def mount_option(mount: Mount) -> str:
    """Write a mount as the CSV record that container engines read, so a comma in a path adds no option."""
    fields = ["type=bind", f"source={mount.source}", f"target={mount.target}"]
    record = io.StringIO()
    csv.writer(record).writerow(fields if mount.writable else [*fields, "readonly"])
    return record.getvalue().removesuffix("\r\n")
