"""Finding a project's Python by reading files. Nothing is run on the host."""

import base64
import contextlib
import hashlib
import importlib.util
import os
import re
import sys
from collections.abc import Collection
from pathlib import Path
from urllib.parse import unquote

import platformdirs

from doggedly.base.home import private_folder
from doggedly.base.text import digest
from doggedly.ecosystems.common import programs, shell
from doggedly.ecosystems.common.provision import Provision, peek

PYTEST = "python -m pytest"
PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini", "conftest.py")

_FOR_TESTS = re.compile(r"py\d|py$|\d|test|unit")
_PYTEST_NEEDS = ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "py")
_MANIFEST = re.compile(r"(?:[^/]*\.(?:toml|cfg|ini)|setup\.py|requirements.*\.txt)$")


def _managed_environments(project: Path) -> list[Path]:
    """List what Poetry, Hatch and Pipenv made, newest first. The first two use a hash of the path."""
    mark = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(project)).digest()).decode()[:8]
    cache = Path(os.environ.get("POETRY_CACHE_DIR") or platformdirs.user_cache_path("pypoetry"))
    poetry = Path(os.environ.get("POETRY_VIRTUALENVS_PATH") or cache / "virtualenvs")
    hatch = Path(os.environ.get("HATCH_DATA_DIR") or platformdirs.user_data_path("hatch"))
    pipenv = Path(os.environ.get("WORKON_HOME") or Path.home() / ".local/share/virtualenvs")
    found = [*poetry.glob(f"*-{mark}-py*"), *hatch.glob(f"env/virtual/*/{mark}/*")]
    found += [file.parent for file in pipenv.glob("*/.project") if peek(file).strip() == str(project)]
    return sorted(found, key=lambda prefix: -prefix.lstat().st_mtime)


def _task_environments(project: Path, tool: str, name: str = "") -> list[Path]:
    """List what "tox" or "nox" made, newest first. Without `name`, take those whose names suggest tests."""
    found = [file.parent for file in (project / f".{tool}").glob("[!.]*/pyvenv.cfg")]
    if name:
        folder = re.sub(r"\W", "-", name) if tool == "nox" else name
        found = [p for p in found if p.name == folder or (tool == "nox" and p.name.startswith(f"{folder}-"))]
    else:
        found = [prefix for prefix in found if _FOR_TESTS.match(prefix.name)]
    return sorted(found, key=lambda prefix: -prefix.lstat().st_mtime)


def provide_own_python(provision: Provision) -> None:
    _mount(provision, Path(sys.prefix), editable=False)
    provision.variables["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    provide_import_path(provision)


def provide(provision: Provision, script: str) -> None:
    """Mount the project's interpreter. One merely found on PATH must have pytest, if that is called."""
    if shell.names_program(script, "uv"):
        provision.variables["UV_NO_SYNC"] = "1"
    if not re.search(r"python|pytest|\bpip", script) and provision.nearest(*PROJECT_FILES) is None:
        return
    pytest = "pytest" in script
    prefix = provision.python or _named(script, provision) or project_environment(provision)
    if prefix is None:
        found = [_on_path(name, provision) for name in ("python", "python3", "pytest")]
        prefix = next((p for p in found if p and (not pytest or _has_package(p, "pytest"))), Path(sys.prefix))
    _mount(provision, prefix, editable=prefix != Path(sys.prefix))
    if prefix == Path(sys.prefix) and not _uses_langsmith(provision):
        # It came with us, not with the project, and adds seconds to every test run.
        provision.variables["PYTEST_ADDOPTS"] = "-p no:langsmith_plugin"
    roots = provide_import_path(provision, _site_folders(prefix))
    for top in provision.tops[:1]:
        for metadata in (path for root in roots for path in (top / root).glob("*.egg-info")):
            provision.share_untracked(metadata)
    if provision.lender and pytest and not _has_package(prefix, "pytest"):
        _lend_pytest(provision, prefix, provision.lender)
    if not (prefix / "bin" / "python").exists():
        provision.command = re.sub(r"^python ", "python3 ", provision.command)


def _uses_langsmith(provision: Provision) -> bool:
    manifests = [top / name for top in provision.tops for name in filter(_MANIFEST.match, provision.tracked)]
    return any(re.search("lang(?:smith|chain|graph)", peek(manifest)) for manifest in manifests)


def provide_import_path(provision: Provision, sites: Collection[Path] = ()) -> list[str]:
    """Put the tree's code ahead of any installed copy. Returns the folders that hold it."""
    files = provision.tracked
    sources = _installed_from(sites)
    roots = [str(name) for name in map(provision.relative, sources) if name]
    if "src/__init__.py" not in provision.files and provision.has(r"^src/.*\.py$"):
        roots.append(str(Path(provision.folder, "src")))
    roots.append(provision.folder or ".")
    roots = [root for root in dict.fromkeys(roots) if not _hides_standard_library(root, files)]
    provision.variables["PYTHONPATH"] = ":".join("{tree}" if r == "." else f"{{tree}}/{r}" for r in roots)
    return roots


def _has_package(prefix: Path, name: str) -> bool:
    return any((site / name).is_dir() or (site / f"{name}.py").is_file() for site in _site_folders(prefix))


def _lend_pytest(provision: Provision, prefix: Path, home: Path) -> None:
    """Share our own pytest with an environment that has none and that we must not alter."""
    specs = [importlib.util.find_spec(name) for name in _PYTEST_NEEDS if not _has_package(prefix, name)]
    origins = [Path(spec.origin) for spec in specs if spec and spec.origin]
    sources = [path.parent if path.name == "__init__.py" else path for path in origins]
    sources += [info for source in sources for info in source.parent.glob(f"{source.name}-*.dist-info")]
    folder = home / "lent" / digest([str(source) for source in sources])
    private_folder(folder)
    for source in sources:
        with contextlib.suppress(FileExistsError):
            (folder / source.name).symlink_to(source)
        provision.share(source)
    provision.share(folder)
    provision.variables["PYTHONPATH"] = f"{provision.variables['PYTHONPATH']}:{folder}".removeprefix(":")


def _named(command: str, provision: Provision) -> Path | None:
    """Find the environment of `/some/venv/bin/python`, `.venv/bin/pytest` or `python3.12`."""
    origin = provision.origin
    if found := re.search(
        r"""(?<![^\s"'=;&|])([^\s"'=;&|]{1,1000})/bin/(?:python[\d.]*|pytest|activate)\b""", command
    ):
        prefix = Path(os.path.abspath(provision.working_folder / os.path.expanduser(found[1])))
        inside = origin is not None and prefix.is_relative_to(origin)
        return prefix if _is_python(prefix) and (not inside or provision.share_untracked(prefix)) else None
    found = re.search(r"(?<![\w/])python3\.\d+", command)
    if not found or ((usual := project_environment(provision)) and (usual / "bin" / found[0]).exists()):
        return None
    return _on_path(found[0], provision)


def project_environment(provision: Provision) -> Path | None:
    """Choose the project's own environment, preferring one with pytest, or else the active one."""
    projects = [top / folder for top in provision.tops for folder in provision.folders]
    names = [os.environ.get("UV_PROJECT_ENVIRONMENT", ".venv"), ".venv", "venv", "env"]
    local = [project / name for project in projects for name in names if (project / name / "bin").is_dir()]
    local = [p for p in local if (p / "pyvenv.cfg").is_file() or (p / "conda-meta").is_dir()]
    managed = [prefix for project in projects for prefix in _managed_environments(project)]
    for_tasks = [p for each in projects for t in ("tox", "nox") for p in _task_environments(each, t)]
    active = [Path(os.environ[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if os.environ.get(name)]
    # An environment that the user activated for this project is a better guess than one of many.
    meant = [p for p in active if any(map(provision.relative, _installed_from(_site_folders(p))))]
    own = [prefix for prefix in [*local, *meant, *managed, *for_tasks] if _is_usable(prefix, provision)]
    own.sort(key=lambda prefix: not _has_package(prefix, "pytest"))
    return next(iter(own), None) or next(filter(_is_python, active), None)


def made_by(provision: Provision, tool: str, name: str) -> Path | None:
    """Find an environment that tox or nox has made."""
    projects = [top / provision.folder for top in provision.tops]
    found = [prefix for project in projects for prefix in _task_environments(project, tool, name)]
    return next((prefix for prefix in found if _is_usable(prefix, provision)), None)


def _is_usable(prefix: Path, provision: Provision) -> bool:
    """A committed pyvenv.cfg is the repository's word, not the user's, and could name any folder."""
    name = provision.relative(prefix)
    parts = [name / "pyvenv.cfg", name, *name.parents] if name else []
    return _is_python(prefix) and not any(str(part) in provision.tracked for part in parts)


def _on_path(name: str, provision: Provision) -> Path | None:
    found = programs.locate(name, provision.working_folder)
    if found is None:
        return None
    prefix = found[1].parent.parent
    if not (prefix / "pyvenv.cfg").is_file():
        prefix = found[1].resolve().parent.parent
    return prefix if _is_python(prefix) else None


def _is_python(prefix: Path) -> bool:
    return (prefix / "pyvenv.cfg").is_file() or any(prefix.glob("lib*/py*3*/os.py"))


def _configuration(prefix: Path) -> dict[str, str]:
    return dict(re.findall(r"^([\w-]+) *= *(.*?)\s*$", peek(prefix / "pyvenv.cfg"), re.MULTILINE))


def _bases(prefix: Path) -> list[Path]:
    """Find the installation behind a virtual environment, under each name that its links use."""
    pythons = [prefix / "bin/python3", Path(_configuration(prefix).get("home", prefix / "bin"), "python3")]
    bases = [path.parent.parent for program in pythons for path in (program, program.resolve())]
    return [base for base in dict.fromkeys(bases) if base != prefix and _is_python(base)]


def _site_folders(prefix: Path) -> list[Path]:
    configuration = _configuration(prefix)
    tops = [prefix, prefix / "local"]
    if configuration.get("include-system-site-packages") == "true":
        tops += _bases(prefix)
    sites = [site for top in tops for site in sorted(top.glob("lib/py*3*/*-packages"))]
    return sites if configuration else sites + _user_sites(prefix)


def _user_sites(prefix: Path) -> list[Path]:
    versions = [library.parent.name for library in prefix.glob("lib/python3*/os.py")]
    return [site for v in versions if (site := Path.home() / ".local/lib" / v / "site-packages").is_dir()]


def _mount(provision: Provision, prefix: Path, *, editable: bool) -> None:
    for top in [prefix, *_bases(prefix)]:
        provision.share_installation(top)
    provision.path.append(str(prefix / "bin"))
    if (prefix / "pyvenv.cfg").is_file():
        provision.variables["VIRTUAL_ENV"] = str(prefix)
    for site in _user_sites(prefix):
        provision.share(site)
        provision.variables["PYTHONUSERBASE"] = str(Path.home() / ".local")
    sites = _site_folders(prefix)
    provision.watched += sites
    # Of another checkout that is installed editable, only its packages: not its .env or its .git.
    for root in _installed_from(sites) if editable else []:
        if not any(root.is_relative_to(top) for top in provision.tops):
            for init in root.glob("*/__init__.py"):
                provision.share(init.parent)
                provision.watched.append(init.parent)


def _installed_from(sites: Collection[Path]) -> list[Path]:
    """Find the source folders of packages that were installed from a folder, editable or not."""
    roots: list[Path] = []
    for site in sites:
        for file in sorted(site.glob("*.pth")):
            roots += [Path(line) for line in peek(file).splitlines() if line.startswith("/")]
        for file in sorted([*site.glob("__editable__*.py"), *site.glob("_editable_impl_*.py")]):
            for name, target in re.findall(r"""['"](\w+)['"][:,] ['"](/[^'"]+)['"]""", peek(file)):
                package = Path(target.removesuffix("/__init__.py"))
                roots += [package.parent] if package.stem == name else []
        for file in sorted(site.glob("*.dist-info/direct_url.json")):
            if found := re.search(r'"file://(/[^"]*)"', peek(file)):
                project = Path(unquote(found[1]))
                inner = [project / name for name in ("src", "lib", "python")]
                roots.append(next((p for p in inner if any(p.glob("*/__init__.py"))), project))
    return [Path(os.path.normpath(root)) for root in roots if os.path.isdir(root)]


def _hides_standard_library(root: str, files: Collection[str]) -> bool:
    """On PYTHONPATH, a project's `types.py` would be found first, and Python would not start."""
    top = "" if root == "." else root + "/"
    names = sys.stdlib_module_names - {"unittest"}
    return any(f"{top}{name}.py" in files or f"{top}{name}/__init__.py" in files for name in names)
