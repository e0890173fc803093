"""What makes the judge quick, and that none of it changes a verdict."""

import time
from dataclasses import replace

import pytest

import doggedly
from doggedly.base.settings import Settings
from doggedly.ecosystems import language_of
from doggedly.ecosystems.common.provision import Provision
from doggedly.git.changes import FileChange
from doggedly.judge.change import changed_code
from doggedly.judge.mutation import Mutation
from doggedly.sandbox import open_sandbox
from doggedly.testrun import detection
from doggedly.testrun.execution import Execution
from tests.support.judging import FIX, FIXED, SHOP, TEST_NAME, WRONG, changed
from tests.support.needs import need
from tests.support.repos import git, write_files

TOKEN_TEST = {
    "tests/test_token.py": "import os\ndef test_token():\n    assert 'valid' in os.environ['API_TOKEN']\n"
}


@pytest.fixture
def runs(monkeypatch):
    """The options of each start of the test command. Nothing is stored without a sandbox."""
    need("bwrap")
    started, job = [], Execution.job

    def noting(self, suite, repository, commit, name, options):
        started.append(options | {"part": suite.get("part")})
        return job(self, suite, repository, commit, name, options)

    monkeypatch.setattr(Execution, "job", noting)
    return started


def whole(runs):
    return [run for run in runs if not (run.get("only") or run.get("select") or run["part"])]


def commit(repo, files):
    write_files(repo, files)
    git(repo, "add", "--all")
    git(repo, "commit", "--message", "More")


def test_each_side_runs_whole_once_and_nothing_that_passed_runs_again(tmp_path, runs):
    repo = changed(tmp_path, FIX)
    first = doggedly.verify(repo)
    assert (first.proof, len(whole(runs)), sum(run["is_mutant"] for run in runs)) == ("proven", 2, 1)
    runs.clear()
    assert doggedly.verify(repo) == replace(first, report=None)
    assert doggedly.verify(repo, mutants=29).mutants == first.mutants
    assert runs == []
    commit(repo, {"README.md": "A shop."})
    assert doggedly.verify(repo, base="HEAD~1").suite["before"] == "2 passed"
    assert len(whole(runs)) == 1


@pytest.mark.slow
def test_a_stored_failure_is_seen_again_and_an_edited_folder_is_noticed(tmp_path, runs):
    (data := tmp_path / "data/deep/answer").parent.mkdir(parents=True)
    data.write_text("yes")
    test = {"tests/test_data.py": f"def test_data():\n    assert open({str(data)!r}).read() == 'yes'\n"}
    repo, options = changed(tmp_path, FIX | test), {"readable": tmp_path / "data", "mutants": 0}
    assert not doggedly.verify(repo, **options).regressions
    time.sleep(0.01)
    data.write_text("no")
    for _ in range(2):
        runs.clear()
        assert list(doggedly.verify(repo, **options).regressions) == ["tests/test_data.py::test_data"]
        assert any(run["select"] == ["tests/test_data.py::test_data"] for run in runs)


@pytest.mark.slow
def test_a_test_that_fails_only_when_it_is_measured_is_not_held_against_the_change(tmp_path, runs):
    test = "import shop\n\n\ndef test_size():\n    assert shop.total.__code__.co_names == ()\n"
    verdict = doggedly.verify(changed(tmp_path, FIX, SHOP | {"tests/test_size.py": test}))
    assert (verdict.proof, verdict.suite["after"], verdict.to_json()["flaky"]) == ("proven", "3 passed", [])


@pytest.mark.slow
@pytest.mark.parametrize("seconds", [0, 1000], ids=["slow suite", "quick suite"])
@pytest.mark.parametrize(
    "hiding",
    [
        "def test_a():\n    shop.use('shop')",
        "def test_a():\n    assert not vars(shop).update(name=lambda: 'shop')",
        "@pytest.mark.parametrize('x', [shop.use('shop')])\ndef test_z(x):\n    pass",
        "import plugin\ndef test_z():\n    pass",
    ],
)
def test_a_new_test_cannot_hide_an_old_ones_failure(tmp_path, runs, monkeypatch, hiding, seconds):
    monkeypatch.setattr("doggedly.judge.old_run._WORTH_NARROWING", seconds)
    code = "NAMES = []\nuse = NAMES.append\n\n\ndef name():\n    return [*NAMES, {!r}][0]\n"
    test = {f"tests/test_{'z' if 'test_z' in hiding else 'a'}.py": f"import pytest, shop\n{hiding}\n"}
    base = {"shop.py": code.format("shop"), "tests/test_name.py": TEST_NAME}
    base["plugin.py"] = "import shop\nshop.use('shop')\n"
    verdict = doggedly.verify(changed(tmp_path, {"shop.py": code.format("store")} | test, base), mutants=0)
    assert [each["test"] for each in verdict.to_json()["broken_promises"]] == [
        "tests/test_name.py::test_name"
    ]


@pytest.mark.parametrize(
    ("file", "source", "steps"),
    [
        ("a.py", "@property\ndef a():\n    shop.use()\nB = [len(A), 'a'.upper()]\n", []),
        ("a.py", "import os\nA = os.getcwd()\nos.chdir(A)\n", [" os", "os.chdir(A)"]),
        (
            "a.py",
            "shop.A = 1\n@shop.plugin\ndef f(x=shop.use()): pass\n",
            ["shop.A = 1", "shop.plugin", "shop.use()"],
        ),
        ("a.js", "describe('a', function () { it('b', () => shop.use()) })", []),
        ("a.js", "describe('a', () => { shop.a = 1 }); before(f)", ["shop.a = 1", "before(f)"]),
    ],
)
def test_what_a_test_file_does_as_it_loads(file, source, steps):
    assert [step.text for step in language_of(file).load_steps(source)] == steps


TRICKY = """import functools

LIMIT = 10
seen = []


def twice(function):
    def wrapper(value):
        return function(function(value))

    return wrapper


@twice
def step(value):
    return value + 1


def width(count):
    return count * 2


WIDE = width(3)


@functools.cache
def rate(kind):
    return 3 if kind == "high" else 1


def count_down(left):
    steps = 0
    while left > 0:
        left = lower(left)
        steps += 1
    seen.append(steps)
    return min(steps, LIMIT)


def lower(value):
    return value - 1


def shout(text):
    if text.isupper():
        return text
    return text.upper() + "!"
"""
TRICKY_TESTS = """import subprocess
import sys
import unittest

import tricky


class Tricky(unittest.TestCase):
    def test_step(self):
        self.assertEqual(tricky.step(1), 3)

    def test_wide(self):
        self.assertEqual(tricky.WIDE, 6)

    def test_width(self):
        self.assertTrue(tricky.width(1))

    def test_rate(self):
        self.assertEqual(tricky.rate("high"), 3)

    def test_count_down(self):
        self.assertEqual((tricky.count_down(3), tricky.seen), (3, [3]))

    def test_shout(self):
        command = [sys.executable, "-c", "import tricky; print(tricky.shout('a'), end='')"]
        self.assertEqual(subprocess.run(command, capture_output=True, text=True).stdout, "A!")
"""


@pytest.mark.slow
@pytest.mark.parametrize("command", ["python -m pytest", "python -m unittest"])
def test_a_runner_that_starts_once_gives_each_mutant_the_fate_of_its_own_run(
    tmp_path, monkeypatch, runs, command
):
    base = {
        "tricky.py": "",
        "test_old.py": "import unittest\n\n\nclass Old(unittest.TestCase):\n    def test(self): pass\n",
    }
    repo = changed(tmp_path, {"tricky.py": TRICKY, "test_tricky.py": TRICKY_TESTS}, base)
    monkeypatch.setattr("doggedly.testrun.session._SHORTEST_TIMEOUT", 4)
    fates, try_all = [], Mutation._try_all

    async def both_ways(self, served):
        trials = await try_all(self, served)
        starts = sum(run["is_mutant"] for run in runs)
        for each in (trials, await try_all(self, None)):
            fates.append([(candidate.mutant, outcome) for candidate, outcome in each.outcomes])
        assert starts < len(trials.outcomes) / 3
        return trials

    monkeypatch.setattr(Mutation, "_try_all", both_ways)
    doggedly.verify(repo, test=command)
    assert fates[0] == fates[1]
    assert {how for mutant, how in fates[0] if "count * 2" in mutant.description} == {"caught by new"}
    assert {outcome for _, outcome in fates[0]} == {"caught by new", "survived", "discarded"}


@pytest.mark.slow
def test_what_a_mutant_leaves_behind_catches_no_other(tmp_path, runs):
    code = "import os\n\n\ndef save(size):\n    open('draft', 'w').close()\n    os.remove('draft')\n"
    code += "    if size > 100:\n        size -= 0\n    return size\n"
    test = "import os\n\nimport store\n\n\ndef test_save():\n    assert not os.path.exists('draft')\n"
    test += "    assert store.save(200) == 200\n"
    repo = changed(tmp_path, {"store.py": code, "tests/test_store.py": test})
    survivors = [each["description"] for each in doggedly.verify(repo).mutants["survived"]]
    assert {"`>` as `>=`", "`100` as `101`", "without `os.remove('draft')`"} <= set(survivors)


def test_quick_runs_only_what_reaches_the_change_and_proves_nothing(tmp_path, runs):
    verdict = doggedly.verify(changed(tmp_path, FIX), quick=True, mutants=1)
    assert (verdict.proof, verdict.suite["after"], whole(runs)) == ("checked", "1 passed", [])
    assert [each.kind for each in verdict.findings if each.effect == "unproven"] == ["partial"]


def test_quick_learns_once_which_tests_run_each_function(tmp_path, runs):
    routes = "ALL = {}\ndef route(f):\n    ALL[f.__name__[3:]] = f\n"
    routes += "@route\ndef do_pay():\n    return 1\n@route\ndef do_home():\n    return 2\n"
    test = "import shop\ndef test_{0}():\n    assert shop.ALL['{0}']() == {1}\n".format
    base = {"shop.py": routes, "tests/test_pay.py": test("pay", 1), "tests/test_home.py": test("home", 2)}
    repo = changed(tmp_path, {"shop.py": routes.replace("return 1", "return 2 - 1")}, base)
    verdict = doggedly.verify(repo, quick=True, mutants=0)
    assert (verdict.suite["after"], len(whole(runs))) == ("1 passed", 1)
    commit(repo, {"shop.py": routes.replace("return 2", "return 3")})
    assert list(doggedly.verify(repo, quick=True).regressions) == ["tests/test_home.py::test_home"]
    assert len(whole(runs)) == 1


@pytest.mark.slow
def test_only_the_old_tests_that_ran_the_change_run_again_after_a_new_one(tmp_path, runs, monkeypatch):
    monkeypatch.setattr("doggedly.judge.old_run._WORTH_NARROWING", 0)
    source = (
        "class Shop:\n    def total(self):\n        return 1\n    def name(self):\n        return 'shop'\n"
    )
    test = "from shop import Shop\ndef test_{0}():\n    assert Shop().{0}() {1}\n".format
    base = {"shop.py": source, "tests/test_b.py": test("total", "> 0") + test("name", "== 'shop'")}
    change = {"shop.py": source.replace("1", "2"), "tests/test_a.py": test("total", "== 2")}
    assert doggedly.verify(changed(tmp_path, change, base), mutants=0).red_to_green
    assert len(whole(runs)) == 2
    assert [run["select"] for run in runs if "tests/test_b.py" in run["only"]] == [
        ["tests/test_b.py::test_total"]
    ]


@pytest.mark.slow
def test_a_mutant_meets_every_test_that_shares_the_fixture_which_ran_it(tmp_path, runs):
    fixture = (
        "import pytest, shop\n@pytest.fixture(scope='module')\ndef bill():\n    return shop.total(7, 2)\n"
    )
    loose = "def test_first(bill):\n    assert isinstance(bill, int)\n"
    tests = {
        "tests/test_a.py": f"{loose}def test_exact(bill):\n    assert bill == 9\n",
        "tests/test_b.py": loose,
    }
    base = {"shop.py": FIXED, "tests/conftest.py": fixture} | tests
    verdict = doggedly.verify(
        changed(tmp_path, {"shop.py": FIXED.replace("price + fee", "fee + price")}, base)
    )
    assert verdict.mutants["caught"] and not verdict.mutants["survived"]


@pytest.mark.slow
def test_quick_finds_a_regression_and_runs_all_when_it_cannot_tell(tmp_path, runs):
    repo = changed(tmp_path, {"shop.py": WRONG.replace("'shop'", "'store'")})
    assert list(doggedly.verify(repo, quick=True).regressions) == ["tests/test_name.py::test_name"]
    commit(repo, FIX | {"shop.py": FIXED, "prices.csv": "1,2\n"})
    verdict = doggedly.verify(repo, quick=True, mutants=1)
    assert (verdict.proof, verdict.suite["after"]) == ("checked", "2 passed")
    assert "all the tests, because any test may read prices.csv" in verdict.gaps[-1]


@pytest.mark.slow
def test_quick_runs_all_for_a_document_that_a_test_reads(tmp_path, runs):
    test = {"tests/test_readme.py": "def test_readme():\n    assert open('README.md').read()\n"}
    repo = changed(tmp_path, FIX | {"README.md": ""}, SHOP | test | {"README.md": "A shop."})
    assert list(doggedly.verify(repo, quick=True).regressions) == ["tests/test_readme.py::test_readme"]


@pytest.mark.slow
def test_quick_passes_a_new_go_package(tmp_path, runs):
    need("go")
    test = 'package {0}\n\nimport "testing"\n\nfunc TestIt(t *testing.T) {{}}\n'.format
    base = {"go.mod": "module example.com/shop\n\ngo 1.19\n", "shop_test.go": test("shop")}
    verdict = doggedly.verify(
        changed(tmp_path, {"sum/sum_test.go": test("sum")}, base), quick=True, lint=False
    )
    assert (verdict.proof, verdict.regressions) == ("checked", {})


@pytest.mark.slow
def test_a_stored_baseline_that_is_out_of_date_is_made_again(tmp_path, runs, monkeypatch):
    monkeypatch.setattr(Provision, "state", lambda _: [])  # stands for the clock, which no fingerprint has
    monkeypatch.setenv("API_TOKEN", "valid-8f3a9c1d7e")
    repo, options = changed(tmp_path, FIX, SHOP | TOKEN_TEST), {"variables": ["API_TOKEN"], "mutants": 0}
    assert doggedly.verify(repo, **options).suite["before"] == "2 passed"
    monkeypatch.setenv("API_TOKEN", "expired-8f3a9c1d7e")
    commit(repo, {"README.md": "A shop."})
    verdict = doggedly.verify(repo, **options)
    assert (verdict.suite["before"], verdict.to_json()["flaky"]) == ("1 passed, 1 failed", [])


@pytest.mark.slow
def test_a_stored_pass_does_not_outlive_a_secrets_value(tmp_path, runs, monkeypatch):
    repo = changed(tmp_path, FIX | TOKEN_TEST)
    for value, failures in [("valid-8f3a9c1d7e", 0), ("expired-8f3a9c1d7e", 1)]:
        monkeypatch.setenv("API_TOKEN", value)
        assert len(doggedly.verify(repo, variables=["API_TOKEN"], mutants=0).regressions) == failures


def test_an_edit_inside_an_installed_package_counts_and_a_cache_does_not(tmp_path):
    write_files(tmp_path, {"node_modules/a/lib/b.js": "1"})
    provision = Provision(checkout=tmp_path, origin=tmp_path, tracked=[])
    assert provision.share_untracked(tmp_path / "node_modules")
    before = provision.state()
    write_files(tmp_path, {"node_modules/.vite/results.json": "{}", "node_modules/a/__pycache__/c.pyc": ""})
    assert provision.state() == before
    write_files(tmp_path, {"node_modules/a/lib/b.js": "22"})
    assert provision.state() != before


@pytest.mark.parametrize(
    ("manifests", "used", "other"),
    [
        (
            {"go.mod": "module shop\n\nrequire (\n\texample.com/Acme/tax v1.2.0 // indirect\n)\n"},
            "example.com/!acme/tax@v1.2.0/tax.go",
            "example.com/!acme/tax@v1.3.0/tax.go",
        ),
        (
            {"Cargo.toml": "", "Cargo.lock": '[[package]]\r\nname = "tax"\r\nversion = "1.2.0"\r\n'},
            "registry/src/index/tax-1.2.0/src/lib.rs",
            "registry/src/index/tax-1.3.0/src/lib.rs",
        ),
        ({"Cargo.toml": ""}, "git/checkouts/tax-1f/9c/lib.rs", "registry/index/tax"),
    ],
)
def test_an_edit_of_a_download_counts_if_the_project_uses_it(tmp_path, monkeypatch, manifests, used, other):
    repo, cache = tmp_path / "repo", tmp_path / "cache"
    write_files(repo, manifests)
    write_files(cache, {used: "1", other: "1"})
    for name in ("GOMODCACHE", "CARGO_HOME"):
        monkeypatch.setenv(name, str(cache))
    provision = Provision(checkout=repo, origin=repo, tracked=list(manifests))
    detection.provide(provision, "true")
    before = provision.state()
    write_files(cache, {other: "22"})
    assert provision.state() == before
    write_files(cache, {used: "22"})
    assert provision.state() != before


async def test_a_new_image_under_an_old_name_is_another_sandbox(tmp_path, monkeypatch):
    engine = tmp_path / "podman"
    monkeypatch.setenv("PATH", str(tmp_path))
    seen = set()
    for image in ("one", "one", "two"):
        engine.write_text(f"#!/bin/sh\necho {image}\n")
        engine.chmod(0o755)
        seen.add(await open_sandbox(Settings(image="tests")).identity())
    assert len(seen) == 2


def test_a_function_whose_decorator_changed_has_changed():
    old, new = (f"{mark}def page():\n    return 1\n".encode() for mark in ("@guarded\n", "@cached\n"))
    (file,) = changed_code([FileChange(path="site.py", old=old, new=new)]).files
    assert [each.name for each in file.functions] == ["page"]


@pytest.mark.slow
def test_a_suite_that_times_out_only_when_it_is_measured_does_not_fail_the_change(tmp_path, runs):
    test = "import time, shop\ndef test_slow():\n    time.sleep(99 * len(shop.total.__code__.co_names))\n"
    repo = changed(tmp_path, FIX, SHOP | {"tests/test_slow.py": test})
    verdict = doggedly.verify(repo, command_timeout=8, mutants=0, test_jobs=1)
    assert (verdict.proof, verdict.regressions) == ("checked", {})


@pytest.mark.slow
def test_a_chance_failure_on_the_base_is_not_red_because_its_package_does_not_build(tmp_path, monkeypatch):
    need("go")
    run, spoiled = Execution.run, []

    async def unlucky(self, suite, repository, commit, **options):
        report = await run(self, suite, repository, commit, **options)
        if commit == suite["environment"]["base"] and not spoiled:
            spoiled.append(report["results"]["m.TestOld"].update(status="failed", message="too slow"))
        return report

    monkeypatch.setattr(Execution, "run", unlucky)
    test = 'package m\n\nimport "testing"\n\nfunc Test{}(t *testing.T) {{ {} }}\n'
    base = {"go.mod": "module m\n", "m.go": "package m\n", "old_test.go": test.format("Old", "")}
    new = {"m.go": "package m\n\nfunc One() int { return 1 }\n", "new_test.go": test.format("New", "One()")}
    verdict = doggedly.verify(changed(tmp_path, new, base), mutants=0, lint=False).to_json()
    assert (verdict["red_to_green"], verdict["flaky"]) == (["m.TestNew"], ["m.TestOld"])
