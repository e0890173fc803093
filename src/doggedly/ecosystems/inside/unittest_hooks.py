"""Reports unittest's results as events, under any runner that builds on its suites."""

from __future__ import annotations

import os
import sys
import traceback
import unittest
from collections.abc import Iterator
from typing import Any

from . import fork_server, measure
from .record import JOB, ROOT, Log, describe, hide_from_children, relative, skip_long_diffs

_RANK = ["passed", "skipped", "failed"]
_SKIP = set(JOB["skip"])
_STATUS = {
    "addError": "failed",
    "addFailure": "failed",
    "addUnexpectedSuccess": "failed",
    "addSubTest": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
    "addSuccess": "passed",
}
_import_errors: dict[str, BaseException | None] = {}


def attach() -> None:
    suite: Any = unittest.TestSuite
    loader: Any = unittest.loader
    run, failed_import = suite.run, loader._make_failed_import_test

    def make_failed_import_test(name: str, *rest: Any) -> Any:
        _import_errors[name] = sys.exc_info()[1]
        return failed_import(name, *rest)

    def run_outermost(self: Any, result: Any, debug: bool = False) -> Any:
        suite.run = run
        try:
            return _Reporter(result).run(self, debug)
        finally:
            suite.run = run_outermost

    suite.run, loader._make_failed_import_test = run_outermost, make_failed_import_test
    if JOB["is_mutant"]:
        skip_long_diffs()
    fork_server.before_loading()


class _Reporter:
    def __init__(self, result: Any) -> None:
        self.result, self.log = result, Log()
        self.current: dict[str, Any] | None = None
        for method in ("startTest", "stopTest", *_STATUS):
            if hasattr(result, method):
                setattr(result, method, self.watched(method, getattr(result, method)))

    def run(self, suite: Any, debug: bool) -> Any:
        self.log("begin")
        measure.write_plan()
        hide_from_children()
        self.result.failfast = False
        fork_server.before_testing()
        if JOB["only"] or JOB["select"]:
            _narrow(suite, set(JOB["only"]), {test.partition(" #")[0] for test in JOB["select"]})
        if fork_server.trial:
            tests = list(_flattened(suite))
            suite._tests = fork_server.ordered(tests, [getattr(test, "id", str)() for test in tests])
        unittest.TestSuite.run(suite, self.result, debug)
        if fork_server.trial:
            self.log("end")
            fork_server.after_testing()
        if self.result.shouldStop:
            self.log("abort", why="the run was told to stop")
        for canary in unittest.TestLoader().loadTestsFromTestCase(_canaries()):
            seen = unittest.TestResult()
            unittest.TestSuite([canary]).run(seen)
            self.log("canary", passed=not seen.failures and not seen.errors)
        self.log("end")
        return self.result

    def watched(self, method: str, original: Any) -> Any:
        def call(test: Any, *details: Any) -> Any:
            if method == "startTest":
                self.current = {**_name(test), "status": None}
                self.log("start", id=self.current["id"])
                fork_server.start_clock()
                measure.enter(self.current["id"])
            elif method == "stopTest" and self.current:
                self.log("result", **{**self.current, "status": self.current["status"] or "skipped"})
                if fork_server.trial and self.current["status"] == "failed":
                    self.result.shouldStop |= not self.current.get("crashed")
                self.current = None
                measure.enter("")
            elif method == "addSkip" and type(test).__name__ == "_SubTest":
                self.add(test, "passed", None)  # the rest of the test still runs
            elif method in _STATUS and not (method == "addSubTest" and details[-1] is None):
                self.add(test, _STATUS[method], details[-1] if details else None)
                if method == "addExpectedFailure" and self.current:
                    self.current["expected_failure"] = True
                if method in ("addError", "addFailure", "addSubTest") and hasattr(
                    self.result, "check_picklable"
                ):
                    return self.send_as_text(test, details[-1])
            return original(test, *details)

        return call

    def send_as_text(self, test: Any, error: Any) -> None:
        """A worker of Django's `--parallel` dies of a traceback that it cannot pickle, as without tblib."""
        plain = AssertionError("".join(traceback.format_exception(*error)))
        type(self.result).addFailure(self.result, test, (AssertionError, plain, None))

    def add(self, test: Any, status: str, detail: Any) -> None:
        """Outside a test, it is the set-up of a class or module that failed or skipped."""
        entry = self.current or {**_name(test), "status": None}
        if entry["status"] is None or _RANK.index(status) > _RANK.index(entry["status"]):
            entry["status"] = status
            if status == "failed" and isinstance(detail, tuple):
                entry.update(describe(_import_errors.get(entry["id"]) or detail[1], entry["file"]))
            elif status == "failed":
                entry["message"] = "Passed, but is marked as an expected failure"
        elif status == "failed" and isinstance(detail, tuple) and isinstance(detail[1], AssertionError):
            entry["crashed"] = False
        if self.current is None:
            self.log("result", **entry)


def _name(test: Any) -> dict[str, Any]:
    if type(test).__module__ == "unittest.loader":
        module = test._testMethodName
        return {"id": module, "file": _find(module), "unloaded": type(test).__name__ == "_FailedTest"}
    file = getattr(sys.modules.get(type(test).__module__), "__file__", None)
    return {"id": test.id(), "file": relative(file) if file else ""}


def _find(module: str) -> str:
    """The file of a module that did not import."""
    stem = module.replace(".", os.sep)
    paths = [os.path.join(top, stem + end) for top in [*sys.path, ROOT] for end in (".py", "/__init__.py")]
    return next((relative(path) for path in paths if relative(path) and os.path.isfile(path)), "")


def _narrow(suite: Any, only: set[str], select: set[str]) -> None:
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            _narrow(test, only, select)
    suite._tests = [
        test
        for test in suite
        if isinstance(test, unittest.TestSuite) or _is_wanted(_name(test), only, select)
    ]


def _flattened(suite: Any) -> Iterator[Any]:
    """A suite of the project's own class stays whole, since it may prepare its tests."""
    for test in suite:
        yield from _flattened(test) if type(test) is unittest.TestSuite else [test]


def _is_wanted(name: dict[str, Any], only: set[str], select: set[str]) -> bool:
    """A module that did not import, or a class that was not set up, stands for the tests in it."""
    test = name["id"]
    if only and name["file"] and name["file"] not in only:
        return False
    if "::".join([name["file"], *test.split(".")[-2:]]) in _SKIP:
        return False
    if name.get("unloaded") and select:
        return any(f"{wanted}.".startswith(f"{test}.") for wanted in select)
    owner = test.rpartition(".")[0]
    fixtures = {f"setUpClass ({owner})", f"setUpModule ({owner.rpartition('.')[0]})"}
    return not select or test in select or bool(fixtures & select)


def _canaries() -> type[unittest.TestCase]:
    bodies = [
        lambda self: self.assertEqual(1, 2),
        lambda self: self.assertTrue(False),
        lambda self: self.assertRaises(ValueError, int),
    ]
    methods = {f"test_{os.urandom(6).hex()}": body for body in bodies}
    return type(f"Test{os.urandom(6).hex()}", (unittest.TestCase,), methods)
