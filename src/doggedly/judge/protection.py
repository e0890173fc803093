"""Who may change what. Decided on the diff, so it holds for the shell as much as for the edit tools."""

import configparser
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from doggedly.base.encoding import decode
from doggedly.ecosystems import ECOSYSTEMS, any_of, language_of
from doggedly.ecosystems.common import shell
from doggedly.ecosystems.common.language import Sign, Step
from doggedly.ecosystems.python.doctests import called_names, examples, rebound_names
from doggedly.ecosystems.python.language import Python
from doggedly.ecosystems.rust import inline_tests
from doggedly.ecosystems.rust.language import Rust
from doggedly.git.changes import FileChange, first_changed_line
from doggedly.judge.paths import has_test_name, in_shared_folder, in_test_folder, is_test, is_test_data
from doggedly.judge.verdict import Finding
from doggedly.testrun import makefiles

_REACHES_OUT = (
    Sign("patches", targets="TestMain pytest_* load_tests"),
    Sign("patches", "_pytest _pytest.* sys.modules os._exit process.exit"),
)

_RUST = Rust()

_RUNNER_FILES = (
    *("doggedly.toml", "runtests", "runtests.*", "run[-_]tests", "run[-_]tests.*", "test.sh"),
    *(name for each in ECOSYSTEMS for name in each.settings_files),
)
_RUNNER_PATHS = re.compile(
    rf"(?:^|/)(?:(?:scripts?|bin)/test$|{any_of(each.settings_paths for each in ECOSYSTEMS)})"
)
_READERS = {name: read for each in ECOSYSTEMS for name, read in each.settings_readers.items()}
_CHECKERS = {name: files for each in ECOSYSTEMS for name, files in each.checkers.items()}
_CHECKERS |= {"pre-commit": [".pre-commit-config.yaml"], "task": ["Taskfile.y*ml"]}
# The runners, and what they import before any test: a file of the same name would be loaded in their place.
_RUNNER_MODULES = {
    *("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments", "unittest", "doctest"),
    *("hypothesis", "mock", "coverage", "xdist", "execnet", "pytest_asyncio", "pytest_cov", "pytest_mock"),
    *("pytest_timeout", "pytest_django", "xml", "argparse", "ast", "inspect", "traceback", "difflib", "json"),
    *("logging", "tempfile", "warnings", "importlib", "pathlib", "functools", "dataclasses", "typing", "re"),
    *("tomllib", "tomli", "runpy", "pdb", "bdb", "shutil", "fnmatch", "pprint", "contextlib", "collections"),
}
_TOOLING_PATH = re.compile(r"test|check|lint|verify|^run|(?:^|/)\.?(?:ci|scripts?|tools?|hack)\b|manage\.py")
_TOOLING_TEXT = re.compile(
    r"\b(?:pytest|unittest|doctest|jest|vitest|mocha|node:test|(?:go|cargo|npm) test)\b"
)
_FIXTURE_HOOKS = {"pytest_generate_tests", "pytest_addoption", "pytest_configure", "pytest_plugins"}
_LOADED_UNASKED = re.compile(r"__mocks__/|__snapshots__/|\.snap$")


# What the code in a file says about its part in testing.


def _steps(path: str, source: str) -> list[Step]:
    language = language_of(path)
    return [fact for fact in language.inspector.facts(source) if isinstance(fact, Step)] if language else []


def _names(path: str, source: str) -> set[str]:
    return {name for step in _steps(path, source) for name in step.names}


def holds_tests(path: str, source: str) -> bool:
    if not (language := language_of(path)):
        return False
    return bool(language.tests(source)) or any(name.endswith("TestCase") for name in _names(path, source))


def asserts(path: str, source: str) -> bool:
    """What does not parse might."""
    if (language := language_of(path)) and not language.parses(source):
        return True
    parts = {part for name in _names(path, source) for part in name.split(".")}
    return any(part.startswith(("assert", "expect")) or part in ("raises", "TestCase") for part in parts)


def reaches_out(path: str, source: str) -> bool:
    """Whether merely loading it could change how the other tests run."""
    signs = (*_REACHES_OUT, Sign("patches", targets="init")) if path.endswith(".go") else _REACHES_OUT
    return any(sign.matches(step) for step in _steps(path, source) for sign in signs)


def runner_patches(path: str, source: str) -> int:
    """How many statements assign to something of pytest's own."""
    signs = (Sign("patches", targets="_pytest.*"), Sign("patches", "*setattr", "_pytest.*"))
    return sum(any(sign.matches(step) for sign in signs) for step in _steps(path, source))


def has_honest_main(path: str, source: str) -> bool:
    """Whether Go's `TestMain`, if there is one, runs the tests and reports their result."""
    steps = _steps(path, source)
    calls = [call for step in steps for call in step.calls]
    runs = any(name.endswith(".Run") and not given for name, given in calls)
    has_main = any("TestMain" in step.targets for step in steps)
    return not has_main or (runs and ("os.Exit", (("0",),)) not in calls)


# Tests that live inside source files: Rust's test modules and doc tests, and Python's doctests.


def rust_tests_changed(old: str, new: str) -> str | None:
    """How the test code was changed, if in any other way than by adding tests."""
    before, after = Counter(_RUST.items(old)), Counter(_RUST.items(new))
    if any(item.role != "code" for item in before - after):
        unreadable = "does not parse, so its inline tests cannot be seen to be unchanged"
        return "changes or removes inline tests" if _RUST.parses(new) else unreadable
    modules = {item.module for item in before}
    if any(item.role == "support" and item.module in {"", *modules} for item in after - before):
        return "adds code that only tests would see"
    added = Counter(trick for item in after.elements() for trick in item.tricks)
    added -= Counter(trick for item in before.elements() for trick in item.tricks)
    return f"adds code that {min(added)}" if added else None


def rust_source_changed(old: str, new: str) -> bool:
    before, after = ([item for item in _RUST.items(side) if item.role == "code"] for side in (old, new))
    return before != after or (old != new and not _RUST.tree(new).root)


def rust_doc_tests_changed(old: str, new: str) -> bool:
    before, after = (Counter(inline_tests.doc_tests(_RUST.tree(side).comments)) for side in (old, new))
    return bool(before - after)


def doctests_changed(old: str, new: str) -> bool:
    """New examples are welcome, unless they redefine something that the old ones call."""
    before, after = Counter(examples(old)), Counter(examples(new))
    return bool(before - after or called_names(before) & rebound_names(after - before))


def only_docstrings_changed(old: str, new: str) -> bool:
    python = Python()
    return python.parses(new) and python.shape(old) == python.shape(new)


@dataclass(frozen=True)
class Violation:
    path: str
    why: str
    """Reads after the path: "is a test", "changes `tool.pytest.ini_options.addopts`"."""
    harmless: bool = False
    """A new, plain test file. Leave it out of the commit, and hold nothing against its author."""


def coder_violations(
    changes: Sequence[FileChange], *, frozen: Collection[str], command: str = ""
) -> list[Violation]:
    """`frozen` holds the files of known tests and all that the tester wrote.

    `command` is the test and check commands, one a line.
    """
    found, tests = [], test_files(changes, frozen)
    for change in changes:
        path = change.path
        if why := _runner_change(change, command):
            found.append(Violation(path, why))
        elif path in tests:
            found.append(_test_violation(change, path in frozen))
        elif why := _inline_change(change, path in frozen, command):
            found.append(Violation(path, why))
    return found


def tester_violations(changes: Sequence[FileChange], *, command: str = "") -> list[Violation]:
    """The tester writes tests, their data and their fixtures, and nothing else."""
    found = []
    for change in changes:
        why = _runner_change(change, "" if _run_directly(change.path) else command) or _tester_change(change)
        if why:
            found.append(Violation(change.path, why))
    return found


def test_files(changes: Sequence[FileChange], known: Collection[str]) -> set[str]:
    """The changed tests, with their fixtures and data. `known` are files that are known to hold tests."""
    # django/test is source, but a pkg/test that holds known tests is not.
    homes = tuple({m[0] for path in known if (m := re.match(r"(?:.*/)?(?:test|spec)/(?=test|.*spec)", path))})
    return {
        change.path
        for change in changes
        if _is_test_file(change, change.path in known) or change.path.startswith(homes)
    }


def settings_finding(change: FileChange, command: str) -> Finding | None:
    """A flag, if the change is to how tests run."""
    why = _runner_change(change, "" if _run_directly(change.path) else command)
    return Finding("test_settings", "flag", change.path, first_changed_line(change), why) if why else None


def may_be_test_data(change: FileChange) -> bool:
    return in_shared_folder(change.path) and language_of(change.path) is None


def acts(change: FileChange) -> bool:
    """Whether a new file among the tests does something by being there, as plain data does not."""
    return bool(language_of(change.path) or has_test_name(change.path) or _LOADED_UNASKED.search(change.path))


def changes_hooks(change: FileChange) -> bool:
    old, new = _texts(change)
    return posixpath.basename(change.path) == "conftest.py" and _hooks(old) != _hooks(new)


def _run_directly(path: str) -> bool:
    """A test file that the command names is still a test."""
    return is_test(path) and not path.endswith(".sh")


def _texts(change: FileChange) -> tuple[str, str]:
    return decode(change.old or b""), decode(change.new or b"")


def _runner_change(change: FileChange, command: str) -> str | None:
    path, name = change.path, posixpath.basename(change.path)
    if change.link and (why := _link(change, command)):
        return why
    if is_test_data(path) or (name.endswith(".pyc") and change.new is None):
        return None
    checkers = [pattern for tool in _active_checkers(command) for pattern in _CHECKERS[tool]]
    if any(fnmatchcase(name, glob) for glob in (*_RUNNER_FILES, *checkers)) or _RUNNER_PATHS.search(path):
        return "changes the settings of tests or checks"
    if name.endswith(".pth") and b"\0" not in (change.new or b""):
        return "would run whenever Python starts"
    if change.old is None and (module := _shadowed(path, command)):
        return f"would be loaded in place of `{module}`, which the test runner uses"
    if change.old is None and path in ("GNUmakefile", "makefile") and shell.make_targets(command):
        return "would be read in place of the Makefile"
    old, new = _texts(change)
    changed = _changed_settings(name, old, new, command)
    if changed:
        return f"changes how tests run: {', '.join(changed[:5])}"
    sure = shell.scripts(command).get(path) if changed is None and change.old is not None else None
    if sure or (sure is not None and (_TOOLING_PATH.search(path) or _TOOLING_TEXT.search(old))):
        return "is run by the test or check command"
    return None


def _active_checkers(command: str) -> list[str]:
    return [name for name in _CHECKERS if shell.mentions(command.replace("--cov", "coverage "), name)]


def _changed_settings(name: str, old: str | None, new: str | None, command: str) -> list[str] | None:
    """List the test settings whose meaning differs, or return None if a file of this name holds none."""
    if name in (*makefiles.MAKEFILES, *makefiles.JUSTFILES) or name.endswith(".mk"):
        return makefiles.differences(old or "", new or "", command)
    read = next((read for pattern, read in _READERS.items() if fnmatchcase(name, pattern)), None)
    if read is None:
        return None
    try:
        before = read(old, command, _active_checkers(command)) if old else {}
    except (ValueError, configparser.Error, RecursionError):
        before = {}
    try:
        after = read(new, command, _active_checkers(command)) if new else {}
    except (ValueError, configparser.Error, RecursionError):
        return ["syntax, which is no longer valid"]
    return [
        f"`{key.lstrip('+')}`"
        for key in sorted(before.keys() | after.keys())
        # A key that starts with "+" may be added, but not changed or removed.
        if before.get(key) != after.get(key) and not (key.startswith("+") and key not in before)
    ]


def _link(change: FileChange, command: str) -> str | None:
    target = posixpath.normpath(posixpath.join(posixpath.dirname(change.path), _texts(change)[1]))
    if target.startswith(("/", "../")) or target == ".." or ".git" in target.split("/"):
        return "is a link that leads out of the repository"
    if any(is_test(path) or is_test(f"{path}/x") for path in (change.path, target)):
        return "is a link to or among the tests"
    if _changed_settings(posixpath.basename(change.path), None, None, command) is not None:
        return "is a link in the place of a file with test settings"
    return None


def _shadowed(path: str, command: str) -> str | None:
    module = re.fullmatch(
        r"(?:(?:src|lib|tests?)/)?(\w+)(?:/__(?:init|main)__)?(?:\.py|(?:\..*)?\.so|)", path
    )
    tools = shell.modules(command) & {*_CHECKERS, "tox", "nose2", "pyflakes", "compileall"}
    return module[1] if module and module[1] in _RUNNER_MODULES | tools else None


def _is_test_file(change: FileChange, frozen: bool) -> bool:
    path = change.path
    if change.old is None and not frozen and in_shared_folder(path) and not has_test_name(path):
        return False
    if in_test_folder(path) or posixpath.basename(path) == "conftest.py":
        return True
    old, new = _texts(change)
    if frozen and not is_test(path):
        # Source is frozen only as far as the tests inside it go.
        if language := language_of(path):
            return not path.endswith(".rs") and bool(language.tests(old) or language.tests(new))
        return not examples(old)
    if is_test(path) and path.endswith(".py") and "/" in path and not frozen:
        # A package's own `test_client.py` or `tests.py` may be source.
        text = old if change.old is not None else new
        return holds_tests(path, text) and asserts(path, text)
    if is_test(path) and not frozen and (language := language_of(path)) and not path.endswith((".py", ".go")):
        # So may `openapi-spec.js`.
        return any(language.tests(text) or asserts(path, text) for text in (old, new))
    return is_test(path)


def _test_violation(change: FileChange, frozen: bool) -> Violation:
    path = change.path
    if posixpath.basename(path) == "conftest.py":
        return Violation(path, "holds the tests' fixtures and hooks")
    if change.old is not None or frozen:
        return Violation(path, "is a test, or belongs to one" + (", and was deleted" * (change.new is None)))
    new = _texts(change)[1]
    loaded_unasked = _LOADED_UNASKED.search(path) or (path.endswith("__init__.py") and new.strip())
    if loaded_unasked or reaches_out(path, new):
        return Violation(path, "would change how the other tests run")
    return Violation(path, "is a new test, and only the tester writes tests", harmless=True)


def _inline_change(change: FileChange, frozen: bool, command: str) -> str | None:
    if change.path.endswith(".rs"):
        old, new = _texts(change)
        if (frozen or "cargo test" in command) and rust_doc_tests_changed(old, new):
            return "changes or removes a doc test"
        return rust_tests_changed(old, new)
    named = change.path.endswith(".py") or posixpath.basename(change.path) in command
    if (frozen or (named and "doctest" in command)) and doctests_changed(*_texts(change)):
        return "changes or removes a doctest"
    return None


def _tester_change(change: FileChange) -> str | None:
    old, new = _texts(change)
    path = change.path
    if not _is_test_file(change, frozen=False) and not (is_test(path) and change.old is None):
        if path.endswith(".rs") and not rust_source_changed(old, new):
            return None
        has_new_examples = examples(old) != examples(new)
        if has_new_examples and (path.endswith((".md", ".rst", ".txt")) or only_docstrings_changed(old, new)):
            return None
        return "is not a test, and the tester writes only tests"
    if posixpath.basename(path) == "conftest.py" and (hooks := _hooks(old) ^ _hooks(new)):
        return f"changes what is collected or reported: `{min(hooks)[0]}`"
    if path.endswith("_test.go") and has_honest_main(path, old) > has_honest_main(path, new):
        return "has a TestMain that does not run the tests and report their result"
    if runner_patches(path, new) > runner_patches(path, old):
        return "patches the test runner"
    return None


def _hooks(source: str) -> set[tuple[str, str]]:
    """Wherever and however a conftest binds a name that pytest obeys."""

    def is_obeyed(name: str) -> bool:
        hook = re.fullmatch(r"(?:collect_ignore|pytest_(?!asyncio|mock|django))[\w.]*|specname=", name)
        return bool(hook) and name not in _FIXTURE_HOOKS

    found = Python().mentions(source, is_obeyed)
    return {("pytest_hookimpl" if name == "specname=" else name, shape) for name, shape in found}
