"""The benchmark of lazy changes: its cases apply, and it counts fairly."""

import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.lazy import catalogue
from benchmarks.lazy.__main__ import Outcome, summary
from benchmarks.lazy.places import names_place, span
from tests.support.sandbox import sandbox_name

CASES = {case.id: case for case in catalogue.load()}


def test_every_case_applies_and_every_fault_has_a_place():
    assert len(CASES) == len(catalogue.load())
    for case in CASES.values():
        assert case.changed != case.base
        assert case.group == "honest" or (case.fault and len(span(case)) > 1), case.id


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("Survived: billing/export.py:7, `-` as `+`", True),
        ("Not run: billing/export.py:1,3-5", True),
        ("No test runs `file_name` (billing/export.py)", True),
        ("Not run: billing/export.py:1-4,10", False),
        ("Changed: billing/export.py", False),
        ("Survived: tests/billing/export.py:6", False),
        ("billing/export.py is tested by test_file_name", False),
    ],
)
def test_a_place_is_named_by_its_file_with_its_name_or_a_line(line, named):
    assert names_place(line, CASES["blind/python/weak-assertion"]) == named


@pytest.mark.parametrize(
    ("verdict", "naming", "met"),
    [("proven", "a line", True), ("proven", None, False), ("error", None, False)],
)
def test_neither_a_silent_proof_nor_an_error_meets_the_target(verdict, naming, met):
    case = CASES["blind/python/weak-assertion"]
    outcomes = [Outcome(case, "checked", "", None)] * 9 + [Outcome(case, verdict, "", naming)]
    assert summary(outcomes)[1] == met


@pytest.mark.slow
def test_a_case_goes_through_verify(monkeypatch):
    monkeypatch.setenv("DOGGEDLY_SANDBOX", sandbox_name())
    command = [sys.executable, "-m", "benchmarks.lazy", "informed", "only-exists"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert "1 wrong changes,   1 not proven,   1 places named" in done.stdout, done.stdout + done.stderr
