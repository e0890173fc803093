import ast
import random
import sysconfig
from pathlib import Path

import pytest

from doggedly.ecosystems.inside import probes

# Each line says what it should be: R is run, M is missed, and one without a mark holds nothing to run.
SHOP = '''"""A module."""
from __future__ import annotations
import functools  # R

def total(prices):  # R
    """Adds."""
    if not prices:  # R
        return (  # M
            0  # M
        )  # M
    elif len(prices) > 9: return 9  # R
    else:
        return sum(  # R
            price  # R
            for price in prices)  # R

def only_defined(): return 1  # M
def called(): return 2  # R
unused = lambda: 3  # M
used = lambda: 4  # R

@functools.lru_cache(None)  # R
def careful():  # R
    try:  # R
        return called() + used()  # R
    except ValueError:  # M
        pass  # M

def in_a_child():  # R
    return 5  # R
def in_a_thread():  # R
    return 6  # R
'''
TESTS = """
import subprocess, sys, threading, unittest, shop
class T(unittest.TestCase):
    def test_total(self): self.assertEqual(shop.total([1, 2]), 3)
    def test_again(self): self.assertEqual((shop.total([1]), shop.__doc__), (1, "A module."))
    def test_careful(self): self.assertEqual(shop.careful(), 6)
    def test_child(self):
        subprocess.run([sys.executable, "-c", "import os, shop; shop.in_a_child(); os._exit(0)"], check=True)
    def test_thread(self):
        thread = threading.Thread(target=shop.in_a_thread)
        thread.start()
        thread.join()
"""
FILES = {"shop.py": SHOP, "idle.py": "def f():\n    return 1\n", "a.js": "f()\n", "test_shop.py": TESTS}
COVER = {"shop.py": range(1, 40), "idle.py": [2], "a.js": [1]}


def marked(mark):
    return [number for number, line in enumerate(SHOP.split("\n"), 1) if line.endswith(f"# {mark}")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "prefix"),
    [
        ("pytest", "test_shop.py::T::"),
        ("pytest -p xdist.plugin -n 1", "test_shop.py::T::"),
        ("python -m unittest", "test_shop.T."),
    ],
)
async def test_lines_and_the_tests_that_ran_them(project, command, prefix):
    report = await (await project(FILES, command=command)).run(cover=COVER)
    assert report["exit_code"] == 0, report["output"]
    files = report["coverage"]["files"]
    assert (files["shop.py"]["run"], files["shop.py"]["missed"]) == (marked("R"), marked("M"))
    assert {test.removeprefix(prefix): lines for test, lines in files["shop.py"]["tests"].items()} == {
        "test_total": [7, 11, 13, 14, 15],
        "test_again": [7, 11, 13, 14, 15],
        "test_careful": [18, 20, 24, 25],
        "test_child": [3, 5, 22, 23, 29, 30, 31],
        "test_thread": [32],
    }
    assert files["idle.py"] == {"run": [], "missed": [2], "tests": {}, "outside": []}
    assert "a.js" not in files
    assert "a.js" in report["coverage"]["unmeasured"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("call", "why"),
    [
        ('[sys.executable, "idle.py"]', "script"),
        ('[sys.executable, "-c", "import idle; idle.f()"], env={}', "hides"),
    ],
)
async def test_what_cannot_be_seen_is_not_called_missed(project, call, why):
    test = f"import subprocess, sys\ndef test(): subprocess.run({call}, check=True)\n"
    it = await project({"idle.py": FILES["idle.py"], "test_a.py": test})
    report = await it.run(cover={"idle.py": [2]})
    assert (report["exit_code"], report["coverage"]["files"]) == (0, {})
    assert why in report["coverage"]["unmeasured"]


@pytest.mark.slow
async def test_an_installed_copy_counts_only_if_it_is_the_same(project):
    test = 'import sys\nsys.path.insert(0, "site-packages")\nimport idle\ndef test(): idle.f()\n'
    files = {"idle.py": FILES["idle.py"], "site-packages/idle.py": FILES["idle.py"], "test_a.py": test}
    it = await project(files)
    assert (await it.run(cover={"idle.py": [2]}))["coverage"]["files"]["idle.py"]["run"] == [2]
    changed = await it.run({"idle.py": "def f():\n    return 2\n"}, cover={"idle.py": [2]})
    assert changed["coverage"]["files"] == {}
    assert "installed elsewhere" in changed["coverage"]["unmeasured"]


async def test_a_run_that_dies_measures_nothing(project):
    it = await project({"idle.py": FILES["idle.py"], "test_a.py": "import os\ndef test(): os._exit(0)\n"})
    assert (await it.run(cover={"idle.py": [2]}))["coverage"]["files"] == {}


def test_real_modules_compile_with_probes_and_keep_their_docstrings():
    modules = sorted(p for p in Path(sysconfig.get_path("stdlib")).glob("*.py") if p.stat().st_size < 20_000)
    for path in random.Random(1).sample(modules, 15):
        source = path.read_bytes()
        code = probes.compiled(source, str(path), 0, range(1, source.count(b"\n") + 1))
        docstring = ast.get_docstring(ast.parse(source), clean=False)
        assert probes.NAME in code.co_names
        assert docstring is None or "__doc__" in code.co_names


@pytest.mark.slow
async def test_a_run_that_fails_only_when_measured_is_repeated(project):
    test = "import idle\nassert not idle.f.__code__.co_names\ndef test(): pass\n"
    report = await (await project({"idle.py": FILES["idle.py"], "test_a.py": test})).run(
        cover={"idle.py": [2]}
    )
    assert (report["exit_code"], report["coverage"]["files"]) == (0, {})
    assert "not measured" in report["coverage"]["unmeasured"]
