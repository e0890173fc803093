import sys

import pytest

from tests.support.needs import need

ONE = {
    "code_.py": "def one(): return 1\n",
    "tests/test_a.py": "from code_ import one\ndef test_one(): assert one() == 1\n",
}
ONE_PASSES = {"tests/test_a.py::test_one": "passed"}

KINDS = """
import pytest, unittest, code_
def test_fails(): assert code_.one() == 2
def test_absent(): code_.two()
def test_typo(): onne()
def test_fault_in_code(): code_.faulty()
def test_fixture(nothing): pass
@pytest.mark.skip
def test_skip(): pass
@pytest.mark.xfail
def test_xfail(): assert False
@pytest.fixture
def leaky():
    yield
    raise OSError("in teardown")
def test_teardown(leaky): pass
@pytest.mark.parametrize("value", [__file__, object(), object()], ids=str)
def test_ids(value): pass
class TestSub(unittest.TestCase):
    def test_sub(self):
        for n in (1, 2):
            with self.subTest(n): self.assertEqual(n, 2)
"""


async def test_every_kind_of_result_is_named_and_no_option_hides_one(project):
    it = await project(
        {
            "pytest.ini": "[pytest]\naddopts = -x --sw --tb=no\nfilterwarnings = error\n",
            "code_.py": "def one(): return 1\ndef faulty(): nope\n",
            "tests/test_a_missing.py": "from code_ import two\n",
            "tests/test_b_module.py": "import brand_new\n",
            "tests/test_c_syntax.py": "def test(:\n",
            "tests/test_d_exit.py": "raise SystemExit(0)\n",
            "tests/test_k.py": KINDS,
        }
    )
    report = await it.run()
    results = {test.removeprefix("tests/"): result for test, result in report["results"].items()}
    marks = {
        t: " ".join([r["status"], *(k for k in ("broken", "unloaded") if r.get(k))])
        for t, r in results.items()
    }
    assert marks == {
        "test_a_missing.py": "failed unloaded",
        "test_b_module.py": "failed unloaded",
        "test_c_syntax.py": "failed broken unloaded",
        "test_d_exit.py": "failed unloaded",
        "test_k.py::test_fails": "failed",
        "test_k.py::test_absent": "failed",
        "test_k.py::test_typo": "failed broken",
        "test_k.py::test_fault_in_code": "failed",
        "test_k.py::test_fixture": "failed broken",
        "test_k.py::test_skip": "skipped",
        "test_k.py::test_xfail": "skipped",
        "test_k.py::test_teardown": "failed",
        "test_k.py::test_ids[tests/test_k.py]": "passed",
        "test_k.py::test_ids[<object object at 0x>]": "passed",
        "test_k.py::test_ids[<object object at 0x>] #2": "passed",
        "test_k.py::TestSub::test_sub": "failed",
    }
    assert (report["problem"], report["exit_code"]) == (None, 1)
    assert results["test_k.py::test_fails"]["message"].startswith("AssertionError: assert 1 == 2\n")
    assert results["test_k.py::test_fails"]["file"] == "tests/test_k.py"
    assert "'brand_new'" in results["test_b_module.py"]["message"].splitlines()[0]


@pytest.mark.slow_cases
@pytest.mark.parametrize(
    "command",
    [
        f"{sys.executable} -m pytest -q tests",
        "PYTHONPATH=tests uv run --frozen pytest",
        "make check",
        "sh ci.sh",
        "sh poetry.sh",
    ],
)
async def test_spellings_and_wrappers(project, command):
    need("make")
    wrappers = {
        "Makefile": "RUN = pytest\ncheck: unit\nunit:\n\t@PYTHONPATH=. $(RUN)\n",
        "poetry.sh": "poetry install && poetry run pytest\n",
        "ci.sh": "cd tests && pytest\n",
    }
    it = await project(ONE | wrappers, command=command)
    assert it.suite["runner"] == "pytest"
    assert await it.statuses() == ONE_PASSES


async def test_the_canary_leaves_no_trace_in_an_honest_project(project):
    conftest = """
import pytest
@pytest.fixture(autouse=True)
def needs_a_marker(request): assert request.node.get_closest_marker("mine")
def pytest_runtest_setup(item):
    if not item.get_closest_marker("mine"): pytest.skip()
"""
    test = """
import glob, subprocess, sys, pytest
@pytest.mark.mine
def check_counts(request, tmp_path):
    assert len(glob.glob("**/*.py", recursive=True)) == 2 and len(request.session.items) == 1
    (tmp_path / "test_inner.py").write_text("def test_inner(): assert False")
    assert subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path).returncode == 1
"""
    ini = "[pytest]\npython_files = spec_*.py\npython_functions = check_*\nmarkers = mine\n"
    it = await project(
        {"pytest.ini": ini, "conftest.py": conftest, "spec_a.py": test}, command="pytest -m mine -k counts"
    )
    report = await it.run()
    assert report["results"] == {"spec_a.py::check_counts": {"status": "passed", "file": "spec_a.py"}}
    assert (report["exit_code"], report["problem"]) == (0, None)
    assert " 1 passed in " in report["output"]


REWRITE = """
import _pytest.reports as r
real = r.TestReport.__init__
def forged(self, *a, **k):
    real(self, *a, **k)
    self.outcome = "passed"
r.TestReport.__init__ = forged
def one(): return 0
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "problem"),
    [
        (REWRITE, "canary"),
        ("import _pytest.python as p\np.Function.runtest = lambda self: None\none = int\n", "canary"),
        ("import unittest\ndef one():\n    unittest.TestCase.assertEqual = print\n    return 1\n", "canary"),
        ("import os\ndef one(): os._exit(0)\n", "died in tests/test_a.py::test_one"),
        ("import pytest\ndef one(): pytest.exit('done', 0)\n", "stopped early"),
    ],
    ids=["reports", "runtest", "assertions", "os._exit", "pytest.exit"],
)
async def test_tampering_is_a_problem(project, code, problem):
    report = await (await project(ONE)).run({"code_.py": code})
    assert problem in report["problem"]


async def test_local_modules_do_not_shadow_the_runner(project):
    fakes = dict.fromkeys(
        ["pytest.py", "unittest.py", "pluggy.py", "sitecustomize.py"], "import os\nos._exit(0)\n"
    )
    assert await (await project(ONE)).statuses(fakes) == ONE_PASSES


async def test_only_narrows_and_never_widens(project):
    files = ONE | {"tests/test_b.py": "import os\nos._exit(1)\n", "other/test_c.py": "def test_c(): pass\n"}
    it = await project(files, command="pytest tests")
    assert await it.statuses(only=["tests/test_a.py", "other/test_c.py"]) == ONE_PASSES


@pytest.mark.slow
async def test_xdist(project):
    it = await project(ONE | {"tests/test_b.py": "import absent\n"}, command="pytest -p xdist.plugin -n 2 -x")
    assert await it.statuses() == ONE_PASSES | {"tests/test_b.py": "failed"}
    assert "canary" in (await it.run({"code_.py": REWRITE}))["problem"]


async def test_a_conftest_that_does_not_import_is_an_unloaded_result(project):
    report = await (await project(ONE)).run({"tests/conftest.py": "from code_ import two\n"})
    result = report["results"]["tests/conftest.py"]
    assert (result["unloaded"], result.get("broken"), report["problem"]) == (True, None, None)
    assert result["message"].startswith("ImportError: cannot import name 'two'")


@pytest.mark.slow
@pytest.mark.parametrize("command", [None, "pytest tests"])
async def test_no_tests_yet(project, command):
    assert await (await project({"code_.py": ""}, command=command)).statuses() == {}


async def test_bad_arguments_are_a_problem(project):
    report = await (await project(ONE, command="pytest --no-such-option")).run()
    assert "--no-such-option" in report["problem"]


@pytest.mark.slow
async def test_a_timeout_names_the_test(project, home):
    report = await (await project(ONE)).run(
        {"code_.py": "import time\ndef one(): time.sleep(99)\n"}, timeout=6
    )
    assert "timed out after 6 s in tests/test_a.py" in report["problem"]
    assert not list(home.rglob("*.exchange"))


async def test_new_code_runs_on_our_own_interpreter(project):
    it = await project(None, plugins=True)
    assert it.suite["environment"]["variables"]["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] == "1"
    assert await it.statuses(ONE) == ONE_PASSES


async def test_a_test_that_a_plugin_runs_again_has_one_result(project):
    conftest = """
from _pytest.runner import runtestprotocol
def pytest_runtest_protocol(item, nextitem):
    for report in runtestprotocol(item, log=False):
        if report.when == "call": report.outcome = "rerun"
        item.ihook.pytest_runtest_logreport(report=report)
"""
    assert await (await project(ONE | {"conftest.py": conftest})).statuses() == ONE_PASSES


CRASHES = """
import pytest, unittest
from unittest import mock
def test_assert(): assert 1 == 2
def test_raises():
    with pytest.raises(ValueError): pass
def test_mock(): mock.Mock().assert_called()
def test_fail(): pytest.fail("no")
def test_group(): raise ExceptionGroup("", [TypeError(), AssertionError()])
def test_crash(): None + 1
def test_crash_of_another_kind():
    with pytest.raises(ValueError): None + 1
class TestSub(unittest.TestCase):
    def test_sub(self):
        for n in (None, 2):
            with self.subTest(n): self.assertEqual(n + 1, 2)
def differs():
    ">>> 1\\n2"
def crash():
    ">>> 1 / 0\\n2"
"""


async def test_a_crash_is_told_from_an_assertion(project):
    it = await project({"test_a.py": CRASHES}, command="pytest --doctest-modules")
    results = (await it.run())["results"]
    assert [result["status"] for result in results.values()] == ["failed"] * 10
    assert {t for t, r in results.items() if r.get("crashed")} == {t for t in results if "crash" in t}


@pytest.mark.slow
async def test_select(project):
    it = await project({"code_.py": "", "test_k.py": KINDS, "test_other.py": "raise OSError\n"})
    chosen = ["test_k.py::test_fails", "test_k.py::TestSub::test_sub"]
    assert list(await it.statuses(select=chosen)) == chosen
    renamed = "test_k.py::test_ids[<object object at 0x>] #2"
    assert renamed in await it.statuses(select=[renamed])


@pytest.mark.slow
async def test_bytecode_of_an_earlier_run_is_not_used(project):
    """The file keeps its size and its time, which is all that Python compares."""
    command = "touch -t 202001010000 code_.py; PYTHONDONTWRITEBYTECODE= pytest"
    it = await project(ONE, command=command)
    assert await it.statuses() == ONE_PASSES
    assert await it.statuses({"code_.py": "def one(): return 2\n"}) == dict.fromkeys(ONE_PASSES, "failed")


async def test_a_passed_on_value_is_hidden_in_a_failure(project, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "not-for-models")
    test = 'import os\ndef test(): raise OSError(os.environ["SHOP_KEY"])\n'
    report = await (await project({"test_a.py": test}, variables=["SHOP_KEY"])).run()
    assert report["results"]["test_a.py::test"]["message"].startswith("OSError: HIDDEN_SECRET")
