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
