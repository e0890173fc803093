"""Every parser gives back what a report says, and survives whatever else it is given."""

import contextlib
import json
from xml.sax.saxutils import quoteattr

import pytest
from hypothesis import given
from hypothesis import strategies as st

from doggedly.ecosystems.common import events, junit, tap
from doggedly.ecosystems.common.runner import MAX_ID, MAX_MESSAGE, BadReport, Results
from doggedly.ecosystems.go import runner
from doggedly.ecosystems.javascript import runners
from doggedly.ecosystems.others import ctest
from doggedly.ecosystems.rust.runner import parse

STATUSES = ["passed", "failed", "skipped"]


def lines(objects):
    return "\n".join(map(json.dumps, objects))


def as_events(tests):
    results = [{"event": "result", "id": name, "status": status, "message": "m"} for name, status in tests]
    return lines([{"event": "begin"}, *results, {"event": "end"}])


def as_junit(tests):
    inner = {"passed": "", "failed": "<error/>", "skipped": "<skipped/>"}
    cases = "".join(f"<testcase name={quoteattr(n)}>{inner[status]}</testcase>" for n, status in tests)
    return f"<testsuite>{cases}</testsuite>"


def as_jest(tests):
    results = [{"title": name, "status": status, "failureMessages": ["m"]} for name, status in tests]
    return json.dumps({"testResults": [{"name": "/r/a.js", "assertionResults": results}]})


def as_go(tests):
    return lines({"Action": action, "Package": "p", "Test": n} for n, s in tests for action in ("run", s[:4]))


def as_cargo(tests):
    words = {"passed": "ok", "failed": "FAILED", "skipped": "ignored"}
    listed = "".join(f"test {name} ... {words[status]}\n" for name, status in tests)
    return f"  Running tests/a.rs (target/a-1)\nrunning 1 test\n{listed}test result: ok\n"


def as_tap(tests):
    forms = {"passed": "ok {} - {}", "failed": "not ok {} - {}", "skipped": "ok {} - {} # SKIP"}
    points = [forms[status].format(n, name.replace("#", "\\#")) for n, (name, status) in enumerate(tests, 1)]
    return "\n".join(["TAP version 14", *points, f"1..{len(tests)}"])


def as_ctest(tests):
    words = {"passed": "   Passed", "failed": "***Exception: SegFault", "skipped": "***Skipped"}
    listed = [f"{n}/9 Test #{n}: {name} ....{words[s]}  0.01 sec" for n, (name, s) in enumerate(tests, 1)]
    return "\n".join([*listed, "50% tests passed"])


FORMATS = {
    "tap": (as_tap, lambda text: tap.parse(text, "/r")),
    "ctest": (as_ctest, lambda text: ctest.parse(text, "/r", {})),
    "events": (as_events, lambda text: events.parse([text], "/r")),
    "junit": (as_junit, lambda text: junit.parse([text], "/r")),
    "jest": (as_jest, lambda text: runners.parse([text], "/r")),
    "go": (as_go, lambda text: runner.parse(text, "/r", {})),
    "cargo": (as_cargo, lambda text: parse(text, "/r")),
}
each_format = pytest.mark.parametrize("name", FORMATS)
tests_ = st.lists(
    st.tuples(st.text('ab<&"é#2', min_size=1, max_size=3), st.sampled_from(STATUSES)), max_size=6
)
nasty = st.text(st.sampled_from('a\0\ud800\x1b\n"<>{}[]\\ '), max_size=8)
FIELDS = "event id status file message why Action Package Test Output reason target src_path executable level"
FIELDS += " rendered code testResults assertionResults name title ancestorTitles failureMessages"
WORDS = "begin result abort start failed run fail output build-output compiler-message error"
values = st.recursive(
    st.none() | st.integers() | nasty | st.sampled_from(WORDS.split()),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(FIELDS.split()), inner),
    max_leaves=8,
)


def survives(read, text):
    with contextlib.suppress(BadReport):
        findings = read(text)
        stored = json.dumps(findings and vars(findings), ensure_ascii=False)
        assert b"\\u0000" not in stored.encode().replace(b"\\\\", b"")


@pytest.mark.slow
@each_format
@given(tests=tests_)
def test_every_result_comes_back_in_order_and_apart(name, tests):
    write, read = FORMATS[name]
    findings = read(write(tests))
    assert [result["status"] for result in findings.results.values()] == [status for _, status in tests]
    assert all(test in found for (test, _), found in zip(tests, findings.results, strict=True))
    assert findings.problem is None


@pytest.mark.slow
@each_format
@given(tests=tests_, at=st.integers(0, 300), cut=st.integers(0, 20), junk=nasty)
def test_a_damaged_report(name, tests, at, cut, junk):
    write, read = FORMATS[name]
    text = write(tests)
    survives(read, text[:at] + junk + text[at + cut :])


@given(value=values)
def test_json_of_the_wrong_shape(value):
    for write, read in FORMATS.values():
        survives(read, json.dumps(value))
        survives(read, write([]) + "\n" + json.dumps(value))
        for field in ('"x"', '"m"', '["m"]', '"failed"', '"p"', '"run"'):
            survives(read, write([("x", "failed")]).replace(field, json.dumps(value)))


@each_format
@pytest.mark.parametrize(
    "text", ['{"a":' * 100_000, "<testsuite>" * 20_000 + "</testsuite>" * 20_000], ids=["json", "xml"]
)
def test_deep_nesting(name, text):
    survives(FORMATS[name][1], text)


def test_node_tap_names_groups_and_not_their_assertions():
    text = """/r/a.js
TAP version 14
# Subtest: throws
    not ok 1 - no such thing
      ---
      type: TypeError
      source: |
        ok 7 - only quoted
      ...
    1..1
not ok 1 - throws # time=3ms
# Subtest: empty
    1..0
ok 2 - empty # time=1ms
ok 3 - should be equal
1..3
"""
    results = tap.parse_node_tap([text, "/r/b.js\nError: no module\n"], "/r").results
    assert {test: (r["status"], "crashed" in r, "unloaded" in r) for test, r in results.items()} == {
        "a.js > throws": ("failed", True, False),
        "a.js > empty": ("passed", False, False),
        "a.js": ("passed", False, False),
        "b.js": ("failed", True, True),
    }


def test_long_ids_and_messages_are_bounded_and_stay_apart():
    results = Results("/r")
    for end in "ab":
        results.add("x" * 9999 + end, "failed", message="y" * 99_999)
    assert [len(test) for test in results.by_id] == [MAX_ID, MAX_ID]
    assert all(len(result["message"]) < MAX_MESSAGE + 50 for result in results.by_id.values())
