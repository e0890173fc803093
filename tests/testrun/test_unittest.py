import pytest

TESTS = """
import unittest, code_
class A(unittest.TestCase):
    def test_a_fails(self): self.assertEqual(code_.one(), 2)
    def test_passes(self): pass
    def test_typo(self): nope
    @unittest.expectedFailure
    def test_expected(self): self.fail()
    def test_sub(self):
        for n in (1, 2):
            with self.subTest(n): self.assertEqual(n, 2)
class B(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError("no")
    def test_never(self): pass
"""
FILES = {
    "code_.py": "def one(): return 1\n",
    "tests/test_a.py": TESTS,
    "tests/test_missing.py": "from code_ import two\n",
    "tests/test_syntax.py": "def (\n",
    "unittest.py": "raise SystemExit(0)\n",
}
COMMAND = "python -m unittest discover -f -s tests"


async def test_results(project):
    report = await (await project(FILES, command=COMMAND)).run()
    results = report["results"]
    assert {test: (r["status"], "broken" in r, "unloaded" in r) for test, r in results.items()} == {
        "test_a.A.test_a_fails": ("failed", False, False),
        "test_a.A.test_passes": ("passed", False, False),
        "test_a.A.test_typo": ("failed", True, False),
        "test_a.A.test_expected": ("skipped", False, False),
        "test_a.A.test_sub": ("failed", False, False),
        "setUpClass (test_a.B)": ("failed", False, False),
        "test_missing": ("failed", False, True),
        "test_syntax": ("failed", True, True),
    }
    assert results["test_a.A.test_a_fails"]["message"].startswith("AssertionError: 1 != 2\n")
    assert results["test_missing"]["file"] == "tests/test_missing.py"
    assert (report["exit_code"], report["problem"]) == (1, None)


async def test_only(project):
    it = await project(FILES, command=COMMAND)
    assert await it.statuses(only=["tests/test_missing.py"]) == {"test_missing": "failed"}


@pytest.mark.slow
async def test_tampering_and_dying(project):
    it = await project(FILES, command=COMMAND)
    patch = "import unittest\nunittest.TestCase.assertEqual = print\none = int\n"
    assert "canary" in (await it.run({"code_.py": patch}))["problem"]
    assert "test_a_fails" in (await it.run({"code_.py": "import os\ndef one(): os._exit(0)\n"}))["problem"]
    assert "no report" in (await it.run({"code_.py": "import os\nos._exit(0)\n"}))["problem"]


async def test_a_script_that_calls_unittest(project):
    script = "import unittest\nclass A(unittest.TestCase):\n    def test(self): pass\nunittest.main()\n"
    it = await project({"check.py": script}, command="python check.py")
    assert await it.statuses() == {"__main__.A.test": "passed"}


async def test_select_and_crashes(project):
    it = await project(FILES, command=COMMAND)
    report = await it.run(select=["test_a.A.test_a_fails", "test_a.A.test_typo", "test_missing.A.test"])
    assert {test: "crashed" in result for test, result in report["results"].items()} == {
        "test_a.A.test_a_fails": False,
        "test_a.A.test_typo": True,
        "test_missing": True,
    }


MARKS = """
import unittest
class A(unittest.TestCase):
    def test_partly_skipped(self):
        for n in (1, 2):
            with self.subTest(n):
                if n == 1: self.skipTest("no")
    def test_skipped(self): self.skipTest("no")
    @unittest.expectedFailure
    def test_expected(self): self.fail()
"""
PYTEST_MARKS = """
import pytest
def test_fixture(subtests):
    with subtests.test(): pytest.skip()
@pytest.mark.xfail
def test_xfail(): assert False
@pytest.mark.xfail
def test_xpass(): pass
@pytest.mark.xfail(run=False)
def test_not_run(): assert False
"""


@pytest.mark.slow_cases
@pytest.mark.parametrize(
    "command", ["python -m unittest", "pytest -p no:legacypath", "pytest -p xdist.plugin -n 1"]
)
async def test_skipped_subtests_and_expected_failures(project, command):
    expected = {"partly_skipped": "passed", "skipped": "skipped", "expected": "skipped as expected"}
    if "pytest" in command:
        expected |= {
            "fixture": "passed",
            "xfail": "skipped as expected",
            "xpass": "skipped",
            "not_run": "skipped",
        }
    it = await project({"test_a.py": MARKS + PYTEST_MARKS * ("pytest" in command)}, command=command)
    report = await it.run()
    assert {
        test.rpartition("test_")[2]: result["status"] + " as expected" * ("expected_failure" in result)
        for test, result in report["results"].items()
    } == expected, report["output"]


LONG_DIFFS = """
import difflib, unittest
A, B = ([f"{n} {word} " * 9 for n in range(3000)] for word in ("abc", "abd"))
class Tests(unittest.TestCase):
    def test_lists(self): self.assertEqual(A, B)
    def test_plain(self): assert "\\n".join(A) == "\\n".join(B)
    def test_own_diff(self): assert len(list(difflib.ndiff(A, A))) == len(A)
"""


@pytest.mark.slow_cases
@pytest.mark.parametrize("command", ["python -m unittest", "pytest -vv"])
async def test_a_mutant_spends_no_time_on_a_long_diff(project, command):
    report = await (await project({"test_a.py": LONG_DIFFS}, command=command)).run(is_mutant=True, timeout=60)
    results = {test.rpartition("test_")[2]: result for test, result in report["results"].items()}
    assert {test: (r["status"], "crashed" in r) for test, r in results.items()} == {
        "lists": ("failed", False),
        "plain": ("failed", False),
        "own_diff": ("passed", False),
    }
    assert "too long to compare" in results["lists"]["message"]


@pytest.mark.slow
@pytest.mark.parametrize("command", ["python -m unittest", "pytest", "pytest -p xdist.plugin -n 1"])
async def test_a_test_that_hangs_is_named(project, command):
    tests = """import unittest
class A(unittest.TestCase):
    def test_before(self): pass
    def test_hangs(self):
        open("hanging", "w").close()
        while True: pass
    def test_later(self): pass
"""
    it = await project({"test_a.py": tests}, command=command)
    assert [test.rpartition("test_")[2] for test in await it.hung()] == ["hangs"]
