"""The packages, and running their own tests in a sandbox. None of their code is kept in this repository."""

import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.upstream.releases import Release, call, fetch
from doggedly.base.settings import Settings
from doggedly.sandbox import open_sandbox
from tests.support.repos import write_files

INSIDE = Path(__file__).absolute().with_name("inside")
NEEDED = ["pytest==8.3.4", "freezegun==1.5.1", "whatever==0.7", "eth-hash[pycryptodome]==0.7.0"]
TEST_SECONDS = 60


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    source: str
    """The folder of its code. Bugs go there, and nothing else is taken from a tool's result."""

    def files(self, work):
        release = Release(self.name, self.version, self.version, "")
        return fetch(release, self.version, work / "downloads")


PACKAGES = {
    package.name: package
    for package in [
        Package("cachetools", "5.5.2", "src/cachetools/"),
        Package("funcy", "2.0", "funcy/"),
        Package("itsdangerous", "2.2.0", "src/itsdangerous/"),
        Package("mistune", "3.0.2", "src/mistune/"),
        Package("sqlparse", "0.5.3", "sqlparse/"),
        Package("validators", "0.34.0", "src/validators/"),
    ]
}


@dataclass(frozen=True)
class Outcomes:
    passed: set[str]
    failed: dict[str, str]
    """Each test's error line, in the order of running."""
    finished: bool
    """No hang, crash or collection error."""
    output: str


def install(work):
    """One environment for every suite. It holds none of the packages, so it gives no fix away."""
    (work / "downloads").mkdir(exist_ok=True)
    venv = work / "venv"
    if not (venv / "complete").exists():
        call([sys.executable, "-m", "venv", "--without-pip", venv], work)
        call([sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", *NEEDED], work)
        (venv / "complete").touch()


def installation(venv):
    """What a sandbox must see to run this environment's Python."""
    return [str(venv), str((venv / "bin/python").resolve().parent.parent)]


def sandbox():
    return open_sandbox(Settings(sandbox="bubblewrap"))


async def run_tests(files, work, seconds=TEST_SECONDS):
    with tempfile.TemporaryDirectory() as tree, tempfile.TemporaryDirectory() as exchange:
        write_files(tree, files)
        log = Path(exchange, "outcomes")
        log.touch()
        readable = [*installation(work / "venv"), str(INSIDE)]
        variables = {"PYTHONPATH": f"{{tree}}/src:{INSIDE}", "OUTCOMES": str(log), "PYTHONHASHSEED": "0"}
        result = await sandbox().run(
            "python -m pytest -q --tb=line -p outcomes -p no:cacheprovider",
            Path(tree),
            {"readable": readable, "path": [str(work / "venv/bin")], "variables": variables},
            timeout=seconds,
            exchange=Path(exchange),
        )
        rows = [json.loads(line) for line in log.read_text().split("\n")[:-1]]
    failed = {test: error for test, outcome, error in rows if outcome == "failed"}
    passed = {test for test, outcome, _ in rows if outcome == "passed"} - failed.keys()
    return Outcomes(passed, failed, result.exit_code in (0, 1), result.output)
