"""Which host folders a confined command sees, and where."""

from dataclasses import dataclass
from pathlib import Path

from doggedly.sandboxes.base import Request
from doggedly.sandboxes.process import Job

SYSTEM = tuple(Path("/", name) for name in ("usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32"))


@dataclass(frozen=True)
class Mount:
    source: Path
    target: Path
    writable: bool = False


def plan_mounts(request: Request, place: Path, job: Job) -> list[Mount]:
    """Outermost first. Mount points in the tree are made here, and noted as the job's litter."""
    mounts = [Mount(request.tree, place, writable=True)]
    if request.exchange:
        mounts.append(Mount(request.exchange.resolve(), request.exchange.absolute(), writable=True))
    outer: list[Path] = [*SYSTEM]
    inner: list[Path] = []
    for path in request.readable:
        point = request.inside(path)
        covered = inner if point else outer
        if not path.exists() or any(path.is_relative_to(other) for other in covered):
            continue
        if point is None or _make_point(request.tree, point, path.is_dir(), job):
            covered.append(path)
            mounts.append(Mount(path.resolve(), path))
    return sorted(mounts, key=lambda mount: mount.target)


def _make_point(tree: Path, point: Path, is_folder: bool, job: Job) -> bool:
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
    """False if a link or a file is in the way. A link in the tree may lead anywhere on the host."""
    folder = tree
    for part in point.relative_to(tree).parts[:-1]:
        folder /= part
        if folder.is_symlink() or (folder.exists() and not folder.is_dir()):
            return False
        if not folder.exists():
            job.parents.append(str(folder))
            folder.mkdir()
    return True
