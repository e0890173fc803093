import sys
from dataclasses import dataclass

import pytest

from doggedly.base.settings import Settings
from doggedly.git.repository import open_repository
from doggedly.sandbox import open_sandbox
from doggedly.testrun.suites import Suites
from tests.support.needs import need
from tests.support.repos import make_repo, write_files
from tests.support.sandbox import sandbox_name


@dataclass
class Project:
    tests: object
    sandbox: object
    repository: object
    base: str
    suite: dict

    async def run(self, changes=None, **options):
        files = {name: text.encode() for name, text in (changes or {}).items()}
        commit = await self.repository.write(self.base, files) if files else self.base
        return await self.tests.run(self.suite, self.repository, commit, name="check", **options)

    async def statuses(self, changes=None, **options):
        report = await self.run(changes, **options)
        assert report["named"], report["output"]
        assert report["problem"] is None, report["output"]
        return {test: result["status"] for test, result in report["results"].items()}


@pytest.fixture
def project(tmp_path, home, monkeypatch):
    """Commits `files`, adds `untracked` ones, lets `prepare` work on the checkout, and detects the suite."""
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)

    async def make(files, *, untracked=None, prepare=None, sandbox=None, plugins=False, **options):
        checkout = None if files is None else make_repo(tmp_path / "my repo", files)
        write_files(checkout, untracked or {})
        if prepare:
            prepare(checkout)
        if not plugins:
            options["variables"] = [*options.get("variables", []), "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1"]
        if sandbox == "bubblewrap":
            need("bwrap")
        settings = Settings(sandbox=sandbox or sandbox_name())
        repository = await open_repository(home, "run", checkout, settings)
        box = open_sandbox(settings)
        tests = Suites(box, home, settings)
        base = await repository.base()
        return Project(tests, box, repository, base, await tests.detect(repository, base, **options))

    return make
