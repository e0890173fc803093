import asyncio
import sys
from dataclasses import dataclass
from unittest.mock import patch

import pytest

from doggedly.base.settings import Settings
from doggedly.git.repository import open_repository
from doggedly.sandbox import open_sandbox
from doggedly.sandbox.environment import Completed
from doggedly.testrun.detection import RUNNERS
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

    async def hung(self, **options):
        """The tests that run when one writes the file `hanging`. No time limit suits every machine."""
        runner, run, parsed = RUNNERS[self.suite["runner"]], self.sandbox.run, []
        read = runner.read
        self.suite["environment"].pop("cache", None)  # filling it would be a run of its own

        async def run_until_it_hangs(command, tree, *rest, **more):
            task = asyncio.create_task(run(command, tree, *rest, **more))
            while not (task.done() or (tree / "hanging").exists()):
                await asyncio.wait([task], timeout=0.1)
            await asyncio.wait([task], timeout=1)
            assert task.cancel(), task.result().output
            await asyncio.wait([task])
            return Completed(exit_code=124, output="", timed_out=True)

        with (
            patch.object(self.sandbox, "run", run_until_it_hangs),
            patch.object(runner, "read", lambda *given: parsed.append(read(*given))),
        ):
            await self.run(**options)
        return parsed[-1].running


@pytest.fixture
def project(tmp_path, home, monkeypatch):
    """Commits `files`, adds `untracked` ones, lets `prepare` work on the checkout, and detects the suite."""
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)

    async def make(files, *, untracked=None, prepare=None, sandbox=None, plugins=False, home=home, **options):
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
