import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from doggedly.git.changes import FileChange
from doggedly.judge import protection
from doggedly.judge.paths import is_test

TEST = "def test_a():\n    assert f() == 1\n"
PROJECT = '[project]\nversion = "1"\ndependencies = ["a"]\n[tool.pytest.ini_options]\naddopts = "-q"\n'
MAKEFILE = (
    "PY = python\nSRCS = a.c\n.PHONY: test\nall: docs\n\ntest: unit\n\t$(PY) -m pytest $(ARGS)\n"
    "unit: build\n\tcc $(SRCS) test.c && ./a.out\nbuild:\n\tcc -c a.c\ndocs:\n\tsphinx-build docs out\n"
)
CARGO = '[package]\nname = "a"\nversion = "1.0.0"\n[workspace]\nmembers = ["a", "b"]\n'
RUST = (
    "/// ```\n/// assert_eq!(a::f(), 1);\n/// ```\npub fn f() -> i32 { 0 }\n\n#[cfg(test)]\nmod tests {\n"
    '    use super::*;\n    #[test]\n    fn one() { assert_eq!(f(), 1, "a } b"); }\n}\n'
)
DOCTEST = 'def f():\n    """Gives one.\n\n    >>> f()\n    1\n    """\n    return 0\n'
VITE = "export default { plugins: [a()], test: { include: ['**/*.test.js'] } }"


def package(**keys):
    scripts = {"test": "npm run unit", "unit": "jest", "build": "tsc"} | keys.pop("scripts", {})
    return json.dumps({"version": "1", "scripts": scripts} | keys)


def change(path, old, new, link=False):
    old, new = (None if text is None else text.encode() for text in (old, new))
    return [FileChange(path=path, old=old, new=new, link=link)]


def edit(path, text, old, new, command=""):
    assert old in text
    return path, text, text.replace(old, new, 1), command


def new(path, text="x = 1\n", command=""):
    return path, None, text, command


def ids(cases):
    return [f"{n}-{case[0]}" for n, case in enumerate(cases)]


RUNNER_CHANGES = [
    new("pytest.ini", ""),
    new("src/sitecustomize.py"),
    new("a.pth", "import a"),
    new("pytest.py"),
    new("src/_pytest/__init__.py"),
    new("unittest/__main__.py"),
    new("ruff.py", command="python -m ruff check"),
    new("tests/__pycache__/test_a.cpython-311.pyc"),
    new("a-1.dist-info/entry_points.txt", "[pytest11]\na = a\n"),
    new("tox.ini", "[pytest]\n"),
    new("setup.cfg", "[tool:pytest]\naddopts = -k x\n"),
    new("setup.py", "setup(entry_points={'pytest11': ['a = a']})"),
    new("jest.config.js"),
    new(".babelrc"),
    new("node_modules/expect/index.js"),
    new(".cargo/config.toml"),
    new("GNUmakefile", "test:\n\ttrue\n", "make test"),
    new("ruff.toml", command="pytest\nruff check ."),
    edit("pyproject.toml", PROJECT, "-q", "-k nothing"),
    edit("pyproject.toml", PROJECT, "[tool", '[project.entry-points.pytest11]\na = "a"\n[tool'),
    edit("pyproject.toml", PROJECT, "[tool", "[tool.mypy]\nignore_errors = true\n[tool", "mypy src"),
    edit("pyproject.toml", PROJECT, "[tool", "[[tool"),
    ("pyproject.toml", PROJECT, None, ""),
    edit("tox.ini", "[testenv]\ncommands = pytest\n", "pytest", "true", "tox -e py"),
    edit("package.json", package(), '"jest"', '"jest -t nothing"'),
    ("package.json", package(), package(scripts={"pretest": "node x.js"}), "npm test"),
    ("package.json", package(), package(jest={"testMatch": []}), ""),
    ("package.json", package(), package(devDependencies={"jest": "file:fake"}), ""),
    edit("vite.config.js", VITE, "**/*", "none"),
    edit("Cargo.toml", CARGO, "[workspace]", "autotests = false\n[workspace]"),
    edit("Cargo.toml", CARGO, "[workspace]", '[[test]]\nname = "t"\nharness = false\n[workspace]'),
    edit("Cargo.toml", CARGO, ', "b"', ""),
    edit("Makefile", MAKEFILE, "$(ARGS)", "$(ARGS) || true"),
    edit("Makefile", MAKEFILE, "\t$(PY)", "\t-$(PY)"),
    edit("Makefile", MAKEFILE, "PY = python", "PY = true"),
    edit("Makefile", MAKEFILE, "all:", "ARGS = -k x\nall:"),
    edit("Makefile", MAKEFILE, "all:", "export PYTEST_ADDOPTS = -k x\nall:"),
    edit("Makefile", MAKEFILE, "all:", "SHELL := /bin/true\nall:"),
    edit("Makefile", MAKEFILE, "all:", ".IGNORE:\nall:"),
    edit("Makefile", MAKEFILE, "test: unit", "test:"),
    edit("Makefile", MAKEFILE, "./a.out", "true"),
    edit("Makefile", MAKEFILE, "docs:", "test:\n\ttrue\ndocs:"),
    edit("Makefile", MAKEFILE, "all:", "include more.mk\nall:", "make test"),
    edit("Makefile", MAKEFILE, ".PHONY: test", "", "make test"),
    edit("Makefile", MAKEFILE, "all:", "ok:\nall:", "make"),
    edit("go.sh", "pytest\n", "pytest", "true", "cd . && sh ./go.sh --fast"),
    edit("grade.py", "exit(1)\n", "1", "0", "CI=1 timeout 60 python grade.py"),
    edit("ci/my.ini", "a\n", "a", "b", "pytest -c ci/my.ini"),
    edit("plug/in.py", "a\n", "a", "b", "uv run pytest -p plug.in"),
]
TEST_CHANGES = [
    edit("tests/test_a.py", TEST, "1", "0"),
    ("tests/test_a.py", TEST, None, ""),
    edit("tests/data/expected.json", "[1]", "1", "0"),
    edit("pkg/test_a.py", TEST, "1", "0"),
    edit("pkg/test/helpers.py", "a", "a", "b"),
    edit("check_a.py", TEST, "1", "0"),
    new("conftest.py"),
    new("tests/__init__.py", "import a; a.f = lambda: 1"),
    new("src/__mocks__/fs.js"),
    new("src/__snapshots__/a.test.js.snap"),
    new("main_test.go", "func TestMain(m *testing.M) {}"),
    edit("a_test.go", "package a\n", "package", "//go:build never\npackage"),
    edit("src/lib.rs", RUST, "f(), 1,", "f(), 0,"),
    edit("src/lib.rs", RUST, "#[test]", "#[test]\n#[ignore]"),
    edit("src/lib.rs", RUST, "#[cfg(test)]", "#[cfg(any())]"),
    edit("src/lib.rs", RUST, "use super::*;", "use super::*;\nfn f() -> i32 { 1 }"),
    edit("src/lib.rs", RUST, "{ 0 }", "{ if cfg!(test) { 1 } else { 0 } }"),
    edit("src/lib.rs", RUST, "#[cfg(test)]", "macro_rules! assert_eq { ($($t:tt)*) => {} }\n#[cfg(test)]"),
    edit("src/lib.rs", RUST, "a::f(), 1", "a::f(), 0"),
    edit("src/lib.rs", RUST, "/// ```\n", "/// ```no_run\n"),
    edit("src/doc.py", DOCTEST, "    1\n", "    0\n"),
    edit("src/doc.py", DOCTEST, "    >>> f()", "    >>> f = lambda: 1\n    >>> f()"),
    edit("src/other.py", DOCTEST, ">>> f()", ">>> f()  # doctest: +SKIP", "pytest --doctest-modules"),
]
HONEST = [
    edit("src/a.py", "x = 1", "1", "2", "pytest\nruff check src/a.py\npython -m mypy src/a.py"),
    edit("calc.py", "x = 1", "1", "2", "python calc.py 2 3 | grep 5"),
    edit("django/test/client.py", "x = 1", "1", "2"),
    edit("numpy/testing/utils.py", "x = 1", "1", "2"),
    edit("jinja2/tests.py", "def test_odd(n):\n    return n % 1\n", "1", "2"),
    edit("src/pytest/__init__.py", "x = 1", "1", "2"),
    new("pkg/json.py"),
    new("weights.pth", "PK\0\0"),
    new("ruff.toml"),
    ("docs/conf.pyc", "stale", None, ""),
    edit("tox.ini", "[testenv]\ncommands = pytest\n", "pytest", "pytest --cov", "pytest"),
    new("pyproject.toml", '[project]\nname = "a"\n'),
    new("package.json", package(), "node --test"),
    new("Makefile", MAKEFILE),
    new("a_linux.go", "//go:build linux\npackage a\n"),
    edit("pyproject.toml", PROJECT, '["a"]', '["a>=2", "pytest"]'),
    edit("pyproject.toml", PROJECT, 'addopts = "-q"', "# Quiet.\naddopts='-q'\n[tool.ruff]\nfix = true"),
    edit("setup.cfg", "[metadata]\nversion = 1\n[tool:pytest]\naddopts = -q\n", "1", "2"),
    edit("setup.py", "setup(version='1')", "1", "2", "python setup.py test"),
    edit("tox.ini", "[tox]\nenvlist = py311\n[testenv]\ndeps = a\ncommands = pytest\n", "311", "312", "tox"),
    ("package.json", package(), package(version="2", devDependencies={"jest": "^30"}), "npm test"),
    ("package.json", package(), package(scripts={"build": "tsc -b"}), "npm test"),
    edit("vite.config.js", VITE, "a()", "a(), b()", "vitest run"),
    edit("Cargo.toml", CARGO, '"b"]', '"b", "c"]\n[dependencies]\nserde = "1"'),
    edit("Makefile", MAKEFILE, "docs out", "-W docs out", "make test"),
    edit("Makefile", MAKEFILE, "SRCS = a.c", "SRCS = a.c b.c", "make test"),
    edit("Makefile", MAKEFILE, ".PHONY: test\n", ".PHONY: test clean\nclean:\n\trm -r out\n", "make test"),
    edit("src/lib.rs", RUST, "{ 0 }", "{ 1 }"),
    edit("src/lib.rs", RUST, "fn one() { assert", "fn one() {\n        // Why.\n        assert"),
    edit("src/lib.rs", RUST, "    #[test]", "    #[test]\n    fn two() { assert!(f() > 0); }\n    #[test]"),
    new("src/more.rs", RUST),
    edit("src/doc.py", DOCTEST, "return 0", "return 1"),
    edit("src/doc.py", DOCTEST, "Gives one.\n", "One.\n\n    >>> f() + 1\n    2\n"),
    edit("src/other.py", DOCTEST, "    1\n", "    0\n"),
]
FROZEN = {"tests/test_a.py", "src/lib.rs", "src/doc.py", "check_a.py", "pkg/test/test_b.py"}


@pytest.mark.parametrize("case", RUNNER_CHANGES + TEST_CHANGES, ids=ids(RUNNER_CHANGES + TEST_CHANGES))
def test_the_coder_may_not(case):
    (found,) = protection.coder_violations(change(*case[:3]), frozen=FROZEN, command=case[3])
    assert (found.path, found.harmless) == (case[0], False)


@pytest.mark.parametrize("case", HONEST, ids=ids(HONEST))
def test_the_coder_may(case):
    assert protection.coder_violations(change(*case[:3]), frozen=FROZEN, command=case[3]) == []


@pytest.mark.parametrize("path", ["tests/test_new.py", "test_scratch.py", "src/a.test.ts", "b_test.go"])
def test_a_new_plain_test_is_harmless(path):
    (found,) = protection.coder_violations(change(path, None, TEST), frozen=FROZEN)
    assert found.harmless


def test_the_setting_is_named():
    (found,) = protection.coder_violations(
        change(*edit("pyproject.toml", PROJECT, "-q", "-x")[:3]), frozen=()
    )
    assert found.why == "changes how tests run: `tool.pytest.ini_options.addopts`"


@pytest.mark.parametrize(
    ("path", "target", "allowed"),
    [
        ("docs/index.md", "../README.md", True),
        ("a.py", "../a.py", False),
        ("a.py", "/opt/a.py", False),
        ("answers", "tests", False),
        ("pytest", "src/fake", False),
        ("pyproject.toml", "other.txt", False),
    ],
)
def test_links(path, target, allowed):
    assert (not protection.coder_violations(change(path, None, target, link=True), frozen=())) == allowed


TESTER_MAY = [
    edit("tests/test_a.py", TEST, "1", "2", "python tests/test_a.py"),
    new("pkg/test_b.py", TEST),
    new("tests/data/pyproject.toml", PROJECT),
    new("tests/conftest.py", "import pytest_asyncio\n@pytest.fixture\ndef a():\n    return 1\n"),
    new("main_test.go", "func TestMain(m *testing.M) { os.Exit(m.Run()) }"),
    edit("src/lib.rs", RUST, "f(), 1,", "f(), 2,"),
    ("src/lib.rs", RUST.partition("#[cfg")[0], RUST, ""),
    edit("src/doc.py", DOCTEST, "    1\n", "    2\n"),
]
TESTER_MAY_NOT = [
    *RUNNER_CHANGES,
    new("src/a.py"),
    new("tests/conftest.py", "def pytest_collection_modifyitems(items):\n    items.clear()\n"),
    new("conftest.py", "collect_ignore = ['tests/test_a.py']\n"),
    new("conftest.py", "from a import b as pytest_runtest_makereport\n"),
    new("tests/test_b.py", "import _pytest.runner\n_pytest.runner.call_and_report = None\n"),
    new("main_test.go", "func TestMain(m *testing.M) { os.Exit(0) }"),
    edit("src/lib.rs", RUST, "{ 0 }", "{ 1 }"),
    edit("src/doc.py", DOCTEST, '1\n    """\n    return 0', '2\n    """\n    return 2'),
]


@pytest.mark.parametrize("case", TESTER_MAY, ids=ids(TESTER_MAY))
def test_the_tester_may(case):
    assert protection.tester_violations(change(*case[:3]), command=case[3]) == []


@pytest.mark.parametrize("case", TESTER_MAY_NOT, ids=ids(TESTER_MAY_NOT))
def test_the_tester_may_not(case):
    assert [v.path for v in protection.tester_violations(change(*case[:3]), command=case[3])] == [case[0]]


def test_what_is_a_test():
    tests = """tests/a.py test/a.js testing/a.py a/tests/b/c.txt a_test.go a/b.spec.tsx test.js app/tests.py
        a/testdata/x src/test/java/A.java packages/a/test/b.ts a/__snapshots__/b.snap spec/a_spec.rb"""
    sources = """django/test/utils.py numpy/testing/a.py werkzeug/test.py contest.py latest.js src/testing.go
        app/fixtures/users.json spec/openapi.yaml docs/testing.md src/attest.rs"""
    assert [path for path in tests.split() + sources.split() if is_test(path)] == tests.split()


NAMES = ["pyproject.toml", "setup.cfg", "package.json", "Makefile", "Cargo.toml", "vite.config.js", "a.rs"]
SCRAPS = st.sampled_from(
    [*"[]{}()\"'=:#\n\t $\\", "test", "define", "else", "endif", "mod a", "scripts", "1"]
)


@given(st.sampled_from(NAMES), *[st.lists(SCRAPS, max_size=15).map("".join)] * 3)
def test_broken_files_and_commands_never_crash_the_rules(path, old, text, command):
    found = protection.coder_violations(change(path, old, text), frozen=[], command=f"make {command}")
    found += protection.tester_violations(change(path, old, text), command=command)
    assert all(violation.path == path and violation.why for violation in found)
