import os
import sys
from pathlib import Path

import pytest

from tests.support.sandbox import sandbox_name


@pytest.fixture(autouse=True)
def installed(home, monkeypatch):
    """`doggedly` is on PATH, as for a user. Mutants and coverage are not the subject here."""
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("DOGGEDLY_SANDBOX", sandbox_name())
    monkeypatch.setenv("DOGGEDLY_MUTANTS", "0")
    monkeypatch.setenv("DOGGEDLY_COVERAGE", "false")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Puts a script in place of a program. It returns a function that gives the arguments of each call."""
    folder = tmp_path / "stand-ins/bin"
    folder.mkdir(parents=True)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def make(name, script=""):
        log = folder / f"{name}.log"
        log.write_text("")
        (folder / name).write_text(f"#!/bin/sh\nprintf '%s\\0' \"$@\" '<end>' >>'{log}'\n{script}\n")
        (folder / name).chmod(0o755)
        return lambda: [call.split("\0")[:-1] for call in log.read_text().split("<end>\0")[:-1]]

    return make
