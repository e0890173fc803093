"""Choosing a test command from a commit's files, and the environment that it needs."""

import re
from collections.abc import Collection
from pathlib import Path

from doggedly.core.ports.workspace import Repository
from doggedly.runners import python_environment as python
from doggedly.runners.commands import package_scripts
from doggedly.runners.provision import Provision

PYTEST = "python -m pytest"

_PYTHON_PROJECT = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini", "conftest.py")
_PYTHON_TEST = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*_test|tests)\.py$")
_NODE_TEST = re.compile(r"(?:^|/)test/.*\.[cm]?js$|[._-]test\.[cm]?js$")


async def default_command(repository: Repository, commit: str, files: Collection[str]) -> str | None:
    manifests = await repository.read(commit, ["package.json", "requirements.txt", *_PYTHON_PROJECT])
    script = package_scripts(manifests.pop("package.json", b"").decode(errors="replace")).get("test", "")
    python_tests = any(map(_PYTHON_TEST.search, files))
    if "manage.py" in files and not any(b"pytest" in text for text in manifests.values()):
        return "python manage.py test"
    choices = [
        (python_tests and bool(manifests), PYTEST),
        ("go.mod" in files, "go test ./..."),
        ("Cargo.toml" in files, "cargo test --workspace"),
        (bool(script) and "no test specified" not in script, "npm test"),
        (python_tests, PYTEST),
        (any(map(_NODE_TEST.search, files)), "node --test"),
    ]
    makefile = (await repository.read(commit, ["Makefile"])).get("Makefile", b"")
    has_python = bool(manifests) or any(file.endswith(".py") for file in files)
    choices += [
        (not manifests and re.search(rb"(?m)^test *:", makefile) is not None, "make test"),
        (has_python, PYTEST),
        ("package.json" in files, "node --test"),
    ]
    return next((command for fits, command in choices if fits), None)


def provide(provision: Provision, command: str, script: str, *, chosen_by_us: bool, home: Path) -> str:
    """Add the host's toolchains that the script or the files call for. Returns the command to run."""
    files = provision.tracked
    if re.search(r"python|pytest", script) or any(name in files for name in _PYTHON_PROJECT):
        wants_pytest = "pytest" in script
        prefix = python.provide_python(provision, script, files, pytest=wants_pytest)
        if chosen_by_us and wants_pytest and not python.has_package(prefix, "pytest"):
            python.lend_pytest(provision, prefix, home)
        if not (prefix / "bin" / "python").exists():
            command = re.sub(r"^python ", "python3 ", command)
    return command
