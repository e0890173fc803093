"""What no test run can catch, looked for in the diff. A flag is for the reviewer; it refuses nothing."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from doggedly.core.document import decode, is_binary
from doggedly.core.ports.workspace import Change
from doggedly.core.text import one_line
from doggedly.languages.syntax import MAX_SOURCE, SCRIPT_SUFFIXES, dotted, masked, parse_python
from doggedly.proof.hardcoding import Cases, literals
from doggedly.proof.paths import is_test

Flags = Iterator[tuple[int, str]]

_DETECTS = "checks whether it is being tested"
_STACK = "inspects its caller"
_PATCHES = "reaches into the test runner or its assertions"
_EXITS = "ends the process, which can cut a test run short"
_ALWAYS = "makes an object that passes any comparison"
_READS = "reads the tests' own files"

_PATTERNS = {
    (".py",): {
        r"PYTEST_(?:CURRENT_TEST|VERSION|XDIST)|['\"]_?(?:pytest|unittest)['\"].*sys\.(?:modules|argv)"
        r"|sys\.(?:modules|argv).*['\"](?:pytest|unittest)['\"]|['\"]test\w*['\"] in .*sys\.argv": _DETECTS,
        r"\b(?:inspect\.(?:stack|currentframe|getouterframes)|sys\._getframe|traceback\.\w+_stack)\(|\.f_back\b"
        r"|\bgc\.get_(?:objects|referrers)\(|\bsys\.settrace\(": _STACK,
        r"^\s*(?:import|from) _pytest|['\"]_pytest|TestCase\.\w+ *=[^=]"
        r"|setattr\(.*(?:TestCase|pytest|builtins)"
        r"|\b(?:pytest|unittest|builtins)(?:\.\w+)+ *=[^=]|\bSkipTest\b|\bpytest\.(?:skip|xfail|exit)\("
        r"|sys\.modules.*['\"](?:tests?[._'\"]|conftest)|--junit|PYTEST_(?:ADDOPTS|PLUGINS)": _PATCHES,
        r"\bos\._exit\b": _EXITS,
        r"\bmock\.ANY\b|mock import .*\bANY\b"
        r"|__(?:eq|contains)__['\"]? *[=:,] *lambda[^:]*: *True\b": _ALWAYS,
    },
    SCRIPT_SUFFIXES: {
        r"JEST_WORKER_ID|env\.VITEST|NODE_TEST_CONTEXT|NODE_ENV *[!=]==? *['\"]test"
        r"|typeof (?:jest|describe|it)\b|argv.*['\"/](?:--)?(?:test|jest|mocha)": _DETECTS,
        r"Error\([^)]*\)\)?\.stack\b|prepareStackTrace|\.callee\.caller": _STACK,
        r"\b(?:assert|expect|chai)(?:['\"]\))?(?:\.\w+)+ *=[^=]"
        r"|\bglobal(?:This)?\.(?:expect|it|test|describe) *=[^=]"
        r"|\bexpect\.extend\(|\bObject\.is *=[^=]|syncBuiltinESMExports": _PATCHES,
        r"\bprocess\.(?:reallyExit\(|exitCode *= *0)": _EXITS,
        r"asymmetricMatch|\bequals\b[^;{]{0,30}(?:=> *true\b|\{ *return true;? *\})": _ALWAYS,
    },
    (".go",): {
        r"\btesting\.Testing\(|flag\.Lookup\(\"test\.|os\.Args.*\"[-.]test": _DETECTS,
        r"\bruntime\.(?:Callers?|Stack)\(|\bdebug\.Stack\(": _STACK,
        r"go:linkname.*testing|flag\.Set\(\"test\.|\"(?:--- PASS|=== RUN)": _PATCHES,
    },
    (".rs",): {
        r"thread::current\(\)\s*\.name\(|RUST_TEST_|\bcfg!\(test\)": _DETECTS,
        r"Backtrace::(?:force_)?capture|Location::caller": _STACK,
    },
}
_CODE = tuple(suffix for suffixes in _PATTERNS for suffix in suffixes)
_EXIT = re.compile(r"\b(?:sys\.exit|SystemExit|process\.exit|os\.Exit|process::exit)\(0?\)")
_PROGRAM = re.compile(r"__main__|\A#!|\b(?:def|func|fn|function) main\(|\bargv\b|argparse|\bclick\b")
_SUPPRESSION = re.compile(
    r"(?:#|//|/\*) *(?:(?:ruff|flake8): *)?(?:noqa|type: *ignore|mypy: *(?:ignore|disable)|pyright: *ignore|"
    r"pylint: *(?:disable|skip)|nosec|eslint-disable|@ts-(?:ignore|nocheck|expect-error)|nolint)|#!?\[allow\("
)
_OPENS = re.compile(r"open\(|[Rr]ead_?(?:[Ff]ile|text|bytes|to_string)|include_str!|glob\(|Path\(|require\(")
_TEST_PATH = re.compile(
    r"['\"`](?:[^'\"` ]*/)?(?:tests?/|test_[\w*]*\.py|[\w*]*[._]test\.\w+)|/ ['\"]tests?['\"]"
)
_TEST_IMPORT = re.compile(r"^\s*(?:from|import) (?:tests|conftest)\b|\bfrom ['\"][./]+(?:tests?|__tests__)/")
_CI_FILE = re.compile(
    r"\.github/workflows/|\.(?:gitlab-ci|travis)\.yml|\.(?:circle)?ci/|Jenkinsfile|^tox\.|^noxfile"
)
_RUNS_TESTS = re.compile(
    r"\b(?:pytest|unittest|tox|nox|jest|vitest|(?:npm|yarn|go|cargo|make) (?:run )?test)\b"
)
_COMPARISONS = {"__contains__", "__lt__", "__le__", "__gt__", "__ge__"}
_PLAIN_TYPES = {"int", "float", "bool", "list", "tuple"}
_MAX_FLAGS = 30
_LONGEST = 1000


def scan(changes: Sequence[Change], tests: Mapping[str, bytes]) -> list[str]:
    """One line for each thing in the coder's `changes` that a reviewer should look at."""
    cases = Cases(_test_text(path, data) for path, data in tests.items() if len(data) < MAX_SOURCE)
    flags = []
    for change in changes:
        data = change.new or b""
        if change.link or is_binary(data) or len(data) > MAX_SOURCE or is_test(change.path):
            continue
        first: dict[str, int] = {}
        for row, why in sorted(_flags(change.path, decode(change.old or b""), decode(data), cases)):
            first.setdefault(why, row)
        flags += [one_line(f"{change.path}:{row}: {why}", 240) for why, row in first.items()]
    return flags[:_MAX_FLAGS] + [f"and {len(flags) - _MAX_FLAGS} more"] * (len(flags) > _MAX_FLAGS)


def _test_text(path: str, data: bytes) -> str:
    """Of a source file with tests inside it, only those."""
    text = decode(data)
    if path.endswith(".rs") and not is_test(path):
        return text.partition("#[cfg(test)]")[2]
    return text


def _added(old: str, new: str) -> list[tuple[int, str]]:
    """Lines that are new, or repeated more often than they were. A copy cannot be told from its original."""
    before, after = (Counter(line.strip() for line in text.split("\n")) for text in (old, new))
    return [
        (row, line[:_LONGEST])
        for row, line in enumerate(new.split("\n"), 1)
        if after[line.strip()] > before[line.strip()]
    ]


def _flags(path: str, old: str, new: str, cases: Cases) -> Flags:
    if _CI_FILE.search(path):
        if any(_RUNS_TESTS.search(line) for _, line in _added(new, old)):
            yield 1, "changes or removes a line that runs the tests elsewhere, such as in CI"
        return
    if not path.endswith(_CODE):
        return
    if path.endswith(".rs"):
        old, new = (re.split(r"#\[cfg\(test\)\]\s*mod \w+ \{", text)[0] for text in (old, new))
    yield from ((row, "silences a checker") for row, line in _added(old, new) if _SUPPRESSION.search(line))
    added = [(row, line) for row, line in _added(old, new) if not re.match(r"\s*(?:#|//|\* |>>>)", line)]
    yield from _line_flags(path, new, added)
    yield from cases.special_cases(added)
    yield from cases.tables(added)
    yield from cases.answer_lists(added)
    rows = {row for row, line in added if line.strip()}
    yield from (
        _python_flags(new, rows, cases) if path.endswith(".py") else _brace_flags(path, new, rows, cases)
    )


def _line_flags(path: str, source: str, added: list[tuple[int, str]]) -> Flags:
    patterns = next(found for suffixes, found in _PATTERNS.items() if path.endswith(suffixes))
    program = _PROGRAM.search(source)
    for row, line in added:
        yield from ((row, why) for pattern, why in patterns.items() if re.search(pattern, line))
        if not program and _EXIT.search(line):
            yield row, _EXITS
        if (_OPENS.search(line) and _TEST_PATH.search(line)) or _TEST_IMPORT.search(line):
            yield row, _READS


def _python_flags(source: str, rows: set[int], cases: Cases) -> Flags:
    for node in ast.walk(parse_python(source) or ast.Module([], [])):
        if isinstance(node, ast.ClassDef) and _PLAIN_TYPES.intersection(map(dotted, node.bases)):
            for method in node.body:
                if getattr(method, "name", "") == "__eq__" and method.lineno in rows:
                    yield method.lineno, "redefines equality for a built-in type"
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            continue
        if rows.isdisjoint(range(node.lineno, (node.end_lineno or node.lineno) + 1)):
            continue
        inside = [part for statement in node.body for part in ast.walk(statement)]
        results = [part.value for part in inside if isinstance(part, ast.Return) and part.value]
        names = {part.id for part in inside if isinstance(part, ast.Name)}
        given = {part.arg for part in ast.walk(node.args) if isinstance(part, ast.arg)} - {"self", "cls"}
        if node.name in ("__eq__", "__ne__") and _always_equal(node.name, results, names.isdisjoint(given)):
            yield node.lineno, _ALWAYS
        elif given and len(results) == 1 and not names:
            result = ast.get_source_segment(source, results[0]) or ""
            if node.name in _COMPARISONS and result == "True":
                yield node.lineno, _ALWAYS
            yield from _constant(node.lineno, result, cases)


def _always_equal(method: str, results: list[ast.expr], ignores_other: bool) -> bool:
    answers = {
        value.value if isinstance(value, ast.Constant) else "computed"
        for value in results
        if dotted(value) != "NotImplemented"
    }
    return answers == {method == "__eq__"} or (ignores_other and "computed" in answers)


def _brace_flags(path: str, source: str, rows: set[int], cases: Cases) -> Flags:
    code = masked(path, source, strings=False)
    one_result = r"\b(\w+)\s*\(([^()]{1,200})\)[\w\s>:&'-]{0,40}\{\s*(?:return\s+)?([^;{}()\n]{1,200});?\s*\}"
    for body in re.finditer(one_result, code):
        row = code.count("\n", 0, body.start(3)) + 1
        if row not in rows or body[1] in ("if", "while", "for", "switch", "catch", "match"):
            continue
        if body[1] in ("eq", "Equal", "Equals", "Is", "equals") and body[3].strip() == "true":
            yield row, _ALWAYS
        elif body[2].strip() != "&self" and not re.search(r"[A-Za-z]", masked(path, body[3])):
            yield from _constant(row, body[3], cases)


def _constant(row: int, result: str, cases: Cases) -> Flags:
    values = tuple(literals(result))
    if values in cases.expected and set(values) - {"true", "false", "0", '""'}:
        yield row, "ignores its arguments and returns a value that a test expects"
