"""Files that git ignores and that the project's code needs, such as `_version.py` or generated clients.

Other ignored files stay hidden, since that is where people keep credentials. So do a build's results: tests
that found those would be testing the old code. Any secret in what is shared is masked.
"""

import itertools
import re
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath

from doggedly.base.secrets import is_private_settings, is_secret_file
from doggedly.base.text import first_few
from doggedly.ecosystems import ECOSYSTEMS, PACKAGES, language_of
from doggedly.ecosystems.common.provision import Provision, peek
from doggedly.git.repository import Repository
from doggedly.sandbox import private_files
from doggedly.sandbox.environment import Environment

MAX_SHARED = 200
_MAX_CANDIDATES = 2000
_MAX_FILES = 5000

_LOCK_FILES = {name for each in ECOSYSTEMS for name in each.lock_files}
_PRODUCT = re.compile(r"_{0,2}version_{0,2}\.py|.*\.(?:so|dylib)|.*_pb2(?:_grpc)?\.py")
_SOURCE = re.compile(r".*\.(?:pyi?|[cm]?[jt]sx?|go|rs|rb|php|java|kt|[ch](?:pp)?|cc)")
_COMPILED = re.compile(r".*\.(?:[ch](?:pp|xx)?|cc|cu|m|pyx|pxd|rs|go|zig|f\d*)")
_MODULE = re.compile(r".*\.(?:py|[cm]?[jt]sx?)")
_GENERATED_NAME = re.compile(r"(?:^|[._-])(?:gen|generated|pb)(?:[._-]|$)")
_GENERATED_HEADER = re.compile(r"(?i)\b(?:auto-?)?generated\b|do not edit")
_NEVER = re.compile(
    r"\..*|build.*|_build|dist|out|target|lib|es|esm|cjs|umd|node_modules|vendor|coverage|htmlcov|__pycache__"
    r"|site|docs?|tmp|temp|.*env\d*|cmake-build-.*"
)


async def provide(provision: Provision, ignored: Sequence[str], repository: Repository, commit: str) -> None:
    """`ignored` are the paths that git ignores in the provision's origin."""
    assert provision.origin
    origin = provision.origin
    folders = {"", *(str(folder) for file in provision.tracked for folder in PurePosixPath(file).parents)}
    ignored = [name for name in ignored if name.rpartition("/")[0] in folders]
    for name in ignored:
        if PurePosixPath(name).name in _LOCK_FILES and not (origin / name).is_symlink():
            provision.share_untracked(origin / name, disposable=True)
            provision.mask(private_files.with_secrets([origin / name]))
    stems = {f.rpartition(".")[0] for f in provision.tracked if f.endswith((".ts", ".tsx", ".coffee"))}
    candidates = [name for name in ignored if _may_be_code(name) and name.partition(".")[0] not in stems]
    kinds = {name: _kind(origin / name) for name in candidates[:_MAX_CANDIDATES]}
    # A module with a secret is settings, whatever it says of itself.
    modules = [name for name, kind in kinds.items() if kind == "generated" and _MODULE.fullmatch(name)]
    kinds |= {name: "code" for name in modules if _with_secrets(origin / name, "generated")}
    chosen = [name for name, kind in kinds.items() if kind == "generated"]
    chosen += await _imported([name for name, kind in kinds.items() if kind == "code"], repository, commit)
    chosen += await _unignored_products(provision, origin, {*ignored}, repository)
    shared = [n for n in chosen[:MAX_SHARED] if provision.share_untracked(origin / n, disposable=True)]
    masked = [path for name in shared for path in _with_secrets(origin / name, kinds.get(name, "generated"))]
    provision.mask(masked)
    if names := [str(p.relative_to(origin)) for p in masked if provision.private[str(p)] == "masked"]:
        provision.notes.append(
            f"Tests get {first_few(names, 5)} with masks in place of secrets. If they need the real values, "
            "name the file with --readable."
        )
    if shared:
        provision.notes.append(
            f"Tests use these untracked files as they are in {origin}, without making them again: "
            f"{first_few(shared, 5)}."
        )
    if len(chosen) > MAX_SHARED:
        provision.notes.append(f"Only {MAX_SHARED} generated files are shared. Name more with --readable.")


def stale(environment: Environment, changed: Collection[str]) -> dict[str, str]:
    """Find the shared files that may have been made from a changed file, each with that file."""
    origin, found = Path(environment.get("origin", "/")), {}
    for path in map(Path, environment.get("disposable", ())):
        if path.name in PACKAGES or not path.is_relative_to(origin) or "version" in path.name:
            continue
        files = itertools.islice(path.rglob("*.*"), 50) if path.is_dir() else [path]
        is_compiled = path.suffix in (".so", ".dylib")
        headers = "" if is_compiled else "\n".join(peek(file)[:1000] for file in files if file.is_file())
        for source in map(PurePosixPath, changed):
            same_stem = re.split(r"\.|_pb2", path.name)[0] == source.stem
            if bool(_COMPILED.fullmatch(source.name)) if is_compiled else same_stem or source.name in headers:
                found[str(path.relative_to(origin))] = str(source)
    return found


def _is_source(name: str) -> bool:
    return bool(language_of(name) or _SOURCE.fullmatch(name))


def _may_be_code(name: str) -> bool:
    return not is_secret_file(name) and not _NEVER.fullmatch(name.rpartition("/")[2])


def _kind(path: Path) -> str:
    """Return "generated" if the file or folder says so itself, "code" for other source, or else ""."""
    if path.is_symlink() or (path / "pyvenv.cfg").exists() or (path / "conda-meta").exists():
        return ""
    files = list(itertools.islice(path.rglob("*"), _MAX_FILES)) if path.is_dir() else [path]
    if len(files) == _MAX_FILES or any(is_secret_file(str(file.relative_to(path.parent))) for file in files):
        return ""
    if path.is_file() and (_PRODUCT.fullmatch(path.name) or path.suffix == ".mo"):
        return "generated"
    sources = [file for file in files if _is_source(file.name) and not file.is_symlink()]
    if not sources or is_private_settings(path.name):
        return ""
    texts = [peek(file) for file in sources[:50]]
    if _GENERATED_NAME.search(path.name) or all(_GENERATED_HEADER.search(text[:500]) for text in texts):
        return "generated"
    return "code"


def _with_secrets(path: Path, kind: str) -> list[Path]:
    """Generated code has checksums and the names of fields, which would pass for secrets in a person's."""
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    found = private_files.with_secrets(files, "generated" if kind == "generated" else "private")
    # Compiled Python would still have the values.
    return found + [each for file in found for each in file.parent.glob(f"__pycache__/{file.stem}.*.pyc")]


async def _imported(names: list[str], repository: Repository, commit: str) -> list[str]:
    stems = {name: PurePosixPath(name).name.partition(".")[0] for name in names[:MAX_SHARED]}
    words = {stem for stem in stems.values() if re.fullmatch(r"[\w-]{1,40}", stem, re.ASCII)}
    if not words:
        return []
    pattern = rf"^\s*(?:from|import|#include|require\w*)\b.*\b(?:{'|'.join(sorted(words))})\b"
    pattern += rf"""|(?:from |require\(|import\()["'][^"']*\b(?:{"|".join(sorted(words))})\b"""
    hits = await repository.search(commit, pattern, limit=5000)
    seen = {word for file, _, line in hits if _is_source(file) for word in re.findall(r"[\w-]+", line)}
    return [name for name, stem in stems.items() if stem in seen & words]


async def _unignored_products(
    provision: Provision, origin: Path, ignored: set[str], repository: Repository
) -> list[str]:
    """Find build products in Python packages. One that a later commit tracks is part of a change."""
    packages = [origin / file for file in sorted(provision.tracked) if file.endswith("/__init__.py")]
    built = [path for init in packages for path in init.parent.glob("*") if _PRODUCT.fullmatch(path.name)]
    names = {str(path.relative_to(origin)) for path in built if not path.is_symlink()}
    names -= {*ignored, *provision.tracked}
    return sorted(names - {*await repository.files(await repository.resolve("HEAD"))}) if names else []
