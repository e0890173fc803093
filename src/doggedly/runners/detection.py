"""Choosing a test command from a commit's files, and the environment that it needs."""

import re
from collections.abc import Collection
from pathlib import Path

from doggedly.core.ports.workspace import Repository
from doggedly.runners import python_environment as python
from doggedly.runners import toolchains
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


def provide(provision: Provision, command: str, script: str, lender: Path | None) -> str:
    """Add the host's toolchains that the script or the files call for, and return the command to run.

    With `lender`, a folder of ours, an environment that lacks pytest gets ours.
    """
    files = provision.tracked
    if re.search(r"python|pytest|\bpip", script) or any(name in files for name in _PYTHON_PROJECT):
        wants_pytest = "pytest" in script
        prefix = python.provide_python(provision, script, pytest=wants_pytest)
        if lender and wants_pytest and not python.has_package(prefix, "pytest"):
            python.lend_pytest(provision, prefix, lender)
        if not (prefix / "bin" / "python").exists():
            command = re.sub(r"^python ", "python3 ", command)
    names = {file.rpartition("/")[2] for file in files}
    if "package.json" in names or re.search(r"\b(?:node|npm|npx)\b", script):
        toolchains.provide_node(provision)
        toolchains.provide_node_modules(provision)
    if "go.mod" in names:
        toolchains.provide_go(provision)
    if "Cargo.toml" in names:
        toolchains.provide_rust(provision)
    if re.search(r"\buv ", script):
        toolchains.provide_uv(provision)
    return command


def provide_for_image(provision: Provision) -> None:
    """The image has the toolchain. The host's programs and compiled packages may not even run there."""
    python.provide_import_path(provision)
    toolchains.provide_node_modules(provision)
