"""The one reader of every tool's output."""

import random

import pytest

from doggedly.git.changes import FileChange
from doggedly.testrun.lint.output import Complaint, new_ones, read


@pytest.mark.parametrize(
    ("output", "line", "message"),
    [
        ("src/a b.x:3:1: F401 unused\nFound 1 error.", 3, "F401 unused"),
        ("src/a b.x:3: error: No  [misc]\nsrc/a b.x:3: note: See", 3, "error: No [misc]"),
        ("src/a b.x(3,5): error TS2345: No.", 3, "error TS2345: No."),
        ("\nsrc/a b.x\n  3:1  error  No  rule\n\n✖ 1 problem", 3, "error No rule"),
        ("src/a b.x\n  ✖  3:1  No  rule", 3, "No rule"),
        ("src/a b.x\n  src/a b.x:3:7 - error: No", 3, "error: No"),
        ("error: No\n --> src/a b.x:3:1\n  |\n3 | src/a b.x", 3, "error: No"),
        ("src/a b.x:3:23\nError: No (ts)", 3, "Error: No (ts)"),
        ("src/a b.x:3:5 lint/rule ━━━━", 3, "lint/rule"),
        ("# shop\nvet: ./a b.x:3:2: No", 3, "No"),
        ("\x1b[1ma b.x\x1b[0m:3:1: No", 3, "No"),
        ("Diff in src/a b.x:3:", 3, "Diff in"),
        ("would reformat src/a b.x\n\nOh no!", 0, "would reformat"),
        ("Checking formatting...\n[warn] a b.x\n[warn] Code style issues found", 0, "[warn]"),
        ("ERROR: src/a b.x Imports are unsorted.", 0, "Imports are unsorted."),
        ("a b.x\nother.x:3: No", 0, ""),
    ],
)
def test_each_tools_way_of_naming_a_place_is_read(output, line, message):
    assert read(output, {"src/a b.x"}, "src") == [("src/a b.x", line, message)]


@pytest.mark.parametrize("seed", range(4))
def test_complaints_are_found_among_noise_and_none_is_new_for_having_moved(seed):
    chance, files = random.Random(seed), ["a.py", "b/c(1).ts", "é.go"]
    for _ in range(100):
        lines = chance.sample(range(1, 999), chance.randrange(6))
        said = [Complaint(chance.choice(files), line, f"E{chance.randrange(3)} at {line}") for line in lines]
        forms = ["{}:{}: {}", "./{}:{}:7: {}", "{}({},7): {}"]
        noise = "".join(chance.choices(" :()1-[]>\n\x1b\0x", k=40))
        output = "".join(f"{noise}\n{chance.choice(forms).format(*each)}\n" for each in said)
        assert read(output, files) == said
        moved = [Complaint(file, line + 5, f"{message[:2]} at {line + 5}") for file, line, message in said]
        assert new_ones(moved, said, []) == []
        assert len(new_ones([*moved, *said[:1]], said, [])) == len(said[:1])


def test_of_two_alike_the_one_on_new_code_is_new_also_in_a_renamed_file():
    changes = [
        FileChange(path="a", old=b"old\n", new=None),
        FileChange(path="b", old=None, new=b"new\nold\n"),
    ]
    now = [Complaint("b", 1, "No"), Complaint("b", 2, "No")]
    assert new_ones(now, [Complaint("a", 1, "No")], changes) == now[:1]


def test_an_old_type_error_is_old_though_its_type_has_gained_a_field():
    said = "error TS2741: Property '{}' is missing in type '{{ {}: string }}'".format
    old = [Complaint("a.ts", 1, said("url", "a"))]
    assert new_ones([Complaint("a.ts", 1, said("url", "b"))], old, []) == []
    assert new_ones([Complaint("a.ts", 1, said("name", "a"))], old, []) != []
