"""Reports pytest's results as events, and runs the canaries. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import os
import unittest
from collections.abc import Generator
from contextlib import nullcontext
from typing import Any

import pytest
from _pytest import runner
from _pytest.reports import CollectReport

from . import fork_server, measure
from .record import JOB, ROOT, Log, describe, hide_from_children, relative, selected, skip_long_diffs

_RANK = ["passed", "skipped", "failed", "rerun"]  # the last from plugins that will run the test again
_MAX_CANARY_FOLDERS = 20
_NOT_RUN = "[NOTRUN]"  # starts the reason of `xfail(run=False)`
_log = Log()
# Old-style wrappers work in every version of pytest.
_outermost = pytest.hookimpl(hookwrapper=True, tryfirst=True)


@_outermost
def pytest_load_initial_conftests(early_config: Any) -> Generator[None, Any, None]:
    if JOB["serve"]:
        early_config.known_args_namespace.no_cov = True
        fork_server.before_loading()
    outcome = yield
    error = outcome.excinfo[1] if outcome.excinfo else None
    if type(error).__name__ == "ConftestImportFailure":
        file = relative(getattr(error, "path", ""))
        _log("begin")
        _log("result", id=file, file=file, status="failed", unloaded=True, **_explain(error, file))
        _log("end")


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: Any) -> None:
    """Undo the options that stop a run early or make two runs differ."""
    option = config.option
    option.maxfail = 0
    option.continue_on_collection_errors = True
    option.stepwise = option.stepwise_skip = option.usepdb = False
    if getattr(option, "randomly_seed", None) == "default":
        option.randomly_seed = 1
    if JOB["is_mutant"]:
        option.tbstyle = "native"  # the others parse every file of the traceback
        skip_long_diffs()
    if JOB["serve"] and hasattr(option, "numprocesses"):  # xdist's workers would be no forks
        option.numprocesses, option.dist, option.distload, option.tx = 0, "no", False, []
    reporter, coverage = _Reporter(config), config.pluginmanager.getplugin("_cov")
    if coverage and reporter.only:
        coverage.options.cov_fail_under = 0
    config.pluginmanager.register(reporter)


class _Reporter:
    def __init__(self, config: Any) -> None:
        self.root = str(getattr(config, "rootpath", None) or config.rootdir)
        # An xdist worker sends its results to the controller, which reports them.
        self.log: Any = (lambda event, **fields: None) if hasattr(config, "workerinput") else _log
        self.only = set(JOB["only"] or (test.partition("::")[0] for test in JOB["select"]))
        self.session: Any = None
        self.ids: dict[str, str] = {}
        self.open: dict[str, dict[str, Any]] = {}
        self.unloaded: set[str] = set()
        self.modules: dict[str, Any] = {}
        self.variables = {name: os.environ.get(name, "") for name in ("PYTEST_PLUGINS", "PYTHONPATH", "PATH")}

    def name(self, nodeid: str) -> dict[str, str]:
        """Relative to the tree, because pytest's own root moves when a configuration file is added."""
        path, separator, rest = nodeid.partition("::")
        file = relative(os.path.join(self.root, path))
        return {"id": (file or path) + separator + rest, "file": file}

    @_outermost
    def pytest_collection(self, session: Any) -> Generator[None, Any, None]:
        self.log("begin")
        measure.write_plan()
        if not session.config.pluginmanager.hasplugin("dsession"):
            plugins = self.variables["PYTEST_PLUGINS"].split(",")
            os.environ["PYTEST_PLUGINS"] = ",".join(name for name in plugins if name != __name__)
            hide_from_children()
        yield

    @_outermost
    def pytest_make_collect_report(self, collector: Any) -> Generator[None, Any, None]:
        name = self.name(collector.nodeid)
        if isinstance(collector, pytest.File) and not isinstance(collector, pytest.Package):
            if self.only and name["file"] not in self.only:
                collector.collect = list  # type: ignore[method-assign]
            self.log("start", id=name["id"])
        outcome = yield
        if outcome.excinfo and isinstance(outcome.excinfo[1], SystemExit):
            report: Any = CollectReport(collector.nodeid, "failed", "SystemExit during import", [])
            report.why = describe(outcome.excinfo[1], name["file"])
            outcome.force_result(report)
        elif not outcome.excinfo:
            _note(outcome.get_result(), getattr(outcome.get_result(), "call", None), name["file"])
        self.log("stop", id=name["id"])

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        if JOB["skip"]:
            skip = set(JOB["skip"])
            items[:] = [item for item in items if self.id_of(item).partition("[")[0] not in skip]
        if JOB["select"]:
            ids = [self.id_of(item) for item in items]
            kept = selected(ids)
            items[:] = [item for index, item in enumerate(items) if ids[index] in kept]

    def id_of(self, item: Any) -> str:
        if item.nodeid not in self.ids:
            self.ids[item.nodeid] = self.name(item.nodeid)["id"]
        return self.ids[item.nodeid]

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed and report.nodeid not in self.unloaded:
            self.unloaded.add(report.nodeid)
            why = {"unloaded": True, **_why(report)} if report.failed else {}
            self.log("result", **self.name(report.nodeid), status=report.outcome, **why)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.log("start", id=self.name(nodeid)["id"])

    @_outermost
    def pytest_runtest_protocol(self, item: Any) -> Generator[None, Any, None]:
        fork_server.start_clock()
        measure.enter(self.id_of(item))
        yield
        measure.use(getattr(item, "fixturenames", ()))
        measure.enter("")

    @_outermost
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        with nullcontext() if fixturedef.scope == "function" else measure.shared(fixturedef.argname):
            yield

    @_outermost
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, None]:
        outcome = yield
        module = item.getparent(pytest.Module)
        if module is not None and call.when == "call":
            self.modules[os.path.dirname(module.nodeid)] = module
        if not outcome.excinfo:
            _note(outcome.get_result(), call, self.name(item.nodeid)["file"])

    @_outermost
    def pytest_runtest_logreport(self, report: Any) -> Generator[None, Any, None]:
        """A test has the worst outcome of its phases and subtests, apart from skipped subtests."""
        status = "skipped" if hasattr(report, "wasxfail") and not report.failed else report.outcome
        expected_failure = report.skipped and not getattr(report, "wasxfail", _NOT_RUN).startswith(_NOT_RUN)
        if report.skipped and not expected_failure and type(report).__name__.lower() == "subtestreport":
            status = "passed"
        if report.when == "setup":
            self.open.pop(report.nodeid, None)
        result = self.open.setdefault(report.nodeid, {"status": "passed", "called": False})
        result["called"] |= report.when == "call"
        if expected_failure:
            result["expected_failure"] = True
        if status in _RANK and _RANK.index(status) > _RANK.index(result["status"]):
            result.update(status=status, **(_why(report) if report.failed else {}))
        elif report.failed and not _why(report).get("crashed"):
            result["crashed"] = False
        if report.when not in ("setup", "call"):
            del self.open[report.nodeid]
            if not result.pop("called") and result["status"] == "passed":
                result["status"] = "skipped"
            if result["status"] != "rerun":
                self.log("result", **self.name(report.nodeid), **result)
            if fork_server.trial and result["status"] == "failed" and not result.get("crashed"):
                self.session.shouldfail = "The mutant is caught."
        yield

    @_outermost
    def pytest_runtestloop(self, session: Any) -> Generator[None, Any, None]:
        if JOB["serve"]:
            self.session, items = session, session.items
            list(map(self.id_of, items))  # once for all forks
            fork_server.before_testing()
            self.pytest_collection_modifyitems(items)
            items[:] = fork_server.ordered(items, list(map(self.id_of, items)))
        outcome = yield
        if not outcome.excinfo and not JOB["serve"]:
            for module in list(self.modules.values())[-_MAX_CANARY_FOLDERS:]:
                for body in (_raises, _compares, _expects_an_error):
                    _log("canary", passed=_passes(module, body))

    def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
        self.log("abort", why=excinfo.exconly())

    def pytest_internalerror(self, excinfo: Any) -> None:
        self.log("abort", why=excinfo.exconly())

    @pytest.hookimpl(trylast=bool(JOB["serve"]))  # a trial ends here, so fixtures must be torn down first
    def pytest_sessionfinish(self) -> None:
        self.log("end")
        fork_server.after_testing()
        os.environ.update(self.variables)


def _note(report: Any, call: Any, file: str) -> None:
    """Kept on the report, so that it travels from an xdist worker."""
    if not (report.failed and call is not None and call.excinfo):
        return
    error = call.excinfo.value
    if call.excinfo.typename in ("DocTestFailure", "MultipleDoctestFailures", "UnexpectedException"):
        raised = all(hasattr(failure, "exc_info") for failure in getattr(error, "failures", [error]))
        report.why = {"message": str(report.longrepr)[-4000:], "crashed": raised}
    else:
        report.why = _explain(error, file)


def _why(report: Any) -> dict[str, Any]:
    why: dict[str, Any] | None = getattr(report, "why", None)
    # xdist names no phase when a worker has died.
    return why or {"message": str(report.longrepr)[-4000:], "crashed": report.when != "call"}


def _explain(error: Any, file: str) -> dict[str, Any]:
    kind = type(error).__name__
    if kind == "FixtureLookupError":
        return {"message": f"fixture {error.argname!r} not found", "broken": True, "crashed": True}
    if kind in ("CollectError", "ConftestImportFailure"):
        cause = error.__cause__ or error.__context__
        if cause is None:
            return {"message": str(error).replace(ROOT + os.sep, ""), "broken": True, "crashed": True}
        return _explain(cause, relative(error.path) if hasattr(error, "path") else file)
    return describe(error, file)


def _passes(module: Any, body: Any) -> bool:
    """Run a canary beside real tests, through the same hooks, but unseen by filters, counts and output."""
    try:
        item = pytest.Function.from_parent(module, name=f"test_{os.urandom(6).hex()}", callobj=body)
        item.fixturenames = []
        # pytest's own style parses every file of the traceback, which takes longer than a small suite.
        item.repr_failure = lambda excinfo, *_: excinfo.getrepr(style="native")  # type: ignore
        reports = runner.runtestprotocol(item, log=False)
    except Exception:
        return False  # a project's hook could not cope with it, which is not a pass
    return any(r.when == "call" and r.passed and not hasattr(r, "wasxfail") for r in reports)


def _raises() -> None:
    raise AssertionError


def _compares() -> None:
    unittest.TestCase().assertEqual(1, 2)


def _expects_an_error() -> None:
    with pytest.raises(ValueError):
        pass
