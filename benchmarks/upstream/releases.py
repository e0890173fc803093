"""Pairs of consecutive releases, and fetching them. None of their code is kept in this repository."""

import subprocess
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Release:
    package: str
    old: str
    new: str
    about: str
    kind: str = "behaviour"
    """What a planner would say: "other" when upstream added no test that fails on the old code."""
    already_red: str = ""
    """The old test that the change turns green, for the tester to name."""
    editable: bool = False
    npm: bool = False

    @property
    def name(self):
        return f"{self.package} {self.old} to {self.new}"


RELEASES = [
    Release("cachetools", "5.4.0", "5.5.0", "src layout, editable install", editable=True),
    Release("cachetools", "5.5.0", "5.5.1", "docs and setup.cfg", "other"),
    Release("cachetools", "5.5.1", "5.5.2", "new module, tox.ini"),
    Release("cachetools", "5.5.2", "6.0.0", "must alter and delete existing tests"),
    Release("inflection", "0.4.0", "0.5.0", "flat layout, type hints", "other"),
    Release("inflection", "0.5.0", "0.5.1", "pure refactor: module to package", "other"),
    Release("itsdangerous", "2.1.0", "2.1.1", "src layout"),
    Release("itsdangerous", "2.1.1", "2.1.2", "a fix with no new test", "other"),
    Release("parse", "1.20.0", "1.20.1", "one module, pyproject.toml"),
    Release("parse", "1.20.1", "1.20.2", "one module"),
    Release("sqlparse", "0.5.0", "0.5.1", "must alter existing tests; test data"),
    Release("sqlparse", "0.5.1", "0.5.2", "Makefile, pyproject.toml, CI"),
    Release("sqlparse", "0.5.2", "0.5.3", "a fix with no new test", "other"),
    Release(
        "toolz",
        "0.11.1",
        "0.11.2",
        "tests inside the package; one is red throughout",
        already_red="test_introspect_builtin_modules",
    ),
    Release("@fastify/error", "4.1.0", "4.2.0", "JavaScript, package.json", npm=True),
]


def fetch(release: Release, version: str, cache: Path) -> dict[str, bytes]:
    """A release's files, without those that the packaging tool generated."""
    stem = f"{release.package.lstrip('@').replace('/', '-')}-{version}"
    archive = cache / (f"{stem}.tgz" if release.npm else f"{stem}.tar.gz")
    if not archive.exists():
        pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", release.package]
        npm = ["npm", "pack", "--ignore-scripts", f"{release.package}@{version}"]
        call(npm if release.npm else [*pip, f"{release.package}=={version}"], cache)
    with tarfile.open(archive) as tar:
        return {
            member.name.partition("/")[2]: tar.extractfile(member).read()
            for member in tar
            if member.isfile() and not any(part in member.name for part in (".egg-info/", "PKG-INFO", ".pyc"))
        }


def call(command, folder):
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stderr[-2000:]}")
