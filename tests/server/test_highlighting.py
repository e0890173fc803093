import pytest
from hypothesis import given
from hypothesis import strategies as st

from doggedly.server import rendering
from tests.support.repos import git, make_repo, write_files


def text(line):
    return "".join(part for _, part in line.pieces)


def test_a_real_patch(tmp_path):
    make_repo(tmp_path, {"a b/c.py": "x = 1\n-- y\n", "old.txt": "kept\n", "pic.png": b"\0a"})
    git(tmp_path, "mv", "old.txt", "new.txt")
    write_files(
        tmp_path, {"a b/c.py": "x = 1\ndef f(): pass\n", "pic.png": b"\0b", "é.md": "diff --git a b\n"}
    )
    git(tmp_path, "add", "--all")
    found = {file.path: file for file in rendering.patch_files(git(tmp_path, "diff", "--cached"))}
    assert set(found) == {"a b/c.py", "new.txt", "pic.png", "é.md"}
    lines = found["a b/c.py"].lines[1:]
    assert [(line.kind, line.old, line.new, text(line)) for line in lines] == [
        ("same", 1, 1, "x = 1"),
        ("removed", 2, None, "-- y"),
        ("added", None, 2, "def f(): pass"),
    ]
    assert {("keyword", "def"), ("name", "f")} <= set(lines[2].pieces)
    assert text(found["pic.png"].lines[0]).startswith("Binary files")


def test_lines_past_the_limit_are_counted():
    (file,) = rendering.patch_files(
        "diff --git a/a b/a\n@@ -0,0 +1 @@\n" + "+x\n" * rendering.MAX_PATCH_LINES
    )
    assert (file.added, len(file.lines), file.left_out) == (
        rendering.MAX_PATCH_LINES,
        rendering.MAX_PATCH_LINES,
        1,
    )


@pytest.mark.slow
@given(
    st.lists(st.text("ab\"'#/*<>\\ \t\f\ufeff{}1", max_size=12), max_size=8),
    st.sampled_from(["py", "js", "html"]),
)
def test_marking_never_changes_the_text(rows, ending):
    patch = f"diff --git a/f.{ending} b/f.{ending}\n@@ -0,0 +1 @@\n" + "".join(f"+{row}\n" for row in rows)
    assert [text(line) for line in rendering.patch_files(patch)[0].lines[1:]] == rows
