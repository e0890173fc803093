"""A receipt, from canned findings."""

from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from doggedly.agents.verify import markdown, present
from doggedly.judge import receipt, weak_tests
from doggedly.judge.test_sources import TestVersions as Versions
from doggedly.judge.verdict import Finding, Verdict
from tests.judge.test_checks import change, file
from tests.support.judging import FIX, SHOP, verify

SURVIVOR = Finding("survivor", "note", "shop.py", 4, "`<` as `<=`", function="total", source="if a < b:")
UNTESTED = Finding(
    "untested", "unproven", "shop.py", 9, "No test runs `tax`.", function="tax", source="def tax():"
)


def output(*findings):
    return Verdict(findings=list(findings), base="a" * 10, commit="b" * 10, sandbox="bubblewrap").to_json()


def test_five_things_come_first_and_the_rest_are_counts():
    red = [Finding("red_to_green", "proves", test=f"test_{number}") for number in range(13)]
    found = output(*red, *(replace(SURVIVOR, line=line) for line in range(1, 8)), UNTESTED)
    lines = present(found).splitlines()
    assert lines[1:5] == [
        "Not proven: shop.py:9: No test runs `tax`.",
        "  | def tax():",
        "Survived: shop.py:1 in `total`: `<` as `<=`",
        "  | if a < b:",
    ]
    assert lines[11:13] == [
        "More: Survived (3). `show --all` lists them.",
        "Red to green: test_0 and 12 more",
    ]
    assert markdown(found).count("**Survived:**") == 4
    whole = present(found, whole=True)
    assert (whole.count("Survived:"), whole.count("Red to green:"), "More:" in whole) == (7, 13, False)


@given(st.text(), st.text(min_size=1))
def test_an_annotation_is_one_command_whatever_the_text(message, path):
    (line,) = receipt.annotations(output(replace(UNTESTED, message=message, file=path)))
    start, properties, _ = line.split("::", 2)
    assert (start, properties.count(","), "\n" in line or "\r" in line) == ("", 2, False)
    assert properties.startswith("warning file=") and ",line=9," in properties


def test_a_line_of_the_old_code_is_marked_and_gets_no_annotation_on_the_new():
    found = output(Finding("public_api", "flag", "shop.py", 3, "`tax` is gone", on_base=True))
    assert receipt.annotations(found) == [
        "::notice title=doggedly%3A Look at::shop.py:3 (old code): `tax` is gone"
    ]


def test_a_test_that_was_only_reformatted_is_not_flagged():
    old = "def test_it():\n    # A remark.\n    assert f('a' 'b', (1)) == 2\n"
    new = 'def test_it():\n    assert f(\n        "ab",\n        1,\n    ) == 2\n'
    assert weak_tests.edited(change(file("tests/test_it.py", old, new))) == []


async def test_a_failure_has_its_line_and_one_on_both_sides_is_named(tmp_path):
    base = SHOP | {"tests/test_old.py": "def test_old():\n    assert False\n"}
    lines = present(
        (await verify(tmp_path, FIX | {"shop.py": SHOP["shop.py"] + "A = 1\n"}, base)).output
    ).splitlines()
    assert (
        lines[1].startswith("Fails: tests/test_total.py:4: test_total: ")
        and lines[2] == "  | def test_total():"
    )
    assert "Fails on both sides: tests/test_old.py::test_old" in lines


def test_a_test_that_only_declares_its_variables_otherwise_is_not_flagged():
    old = "it('adds', function () {\n  var sum = add(1, 2)\n  assert.equal(sum, 3)\n})\n"
    new = old.replace("var", "const").replace("function ()", "() =>")
    assert weak_tests.edited(change(file("tests/add.test.js", old, new))) == []


def test_an_expectation_comes_only_from_a_file_that_the_test_names_and_shows_the_difference():
    start = "the same words " * 20
    files = [file(f"tests/{name}.txt", f"{start}{name} 1", f"{start}{name} 2") for name in ("ibm", "oasis")]
    versions, paths = Versions(files), [each.path for each in files]
    was, now = versions.expectations("::oasis", None, None, paths)
    assert (was[-7:], now[-7:]) == ("oasis 1", "oasis 2")
    assert versions.expectations("::sun", None, None, paths) == ("", "")
