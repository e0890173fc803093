import codecs
import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from doggedly.base.encoding import decode, load
from doggedly.base.errors import ToolError
from doggedly.coding.editing.edits import replace, rewrite

FILES = {
    "crlf": b"a = 1\r\nb = OLD\r\nc = 3\r\n",
    "mixed": b"a = 1\nb = OLD\r\nc = 3\nd = 4\r\ne = 5\n",
    "old mac": b"a = 1\rb = OLD\rc = 3\r",
    "latin-1": b"# caf\xe9 \x81\nb = OLD\n",
    "cp1252": b"# \x93quoted\x94\nb = OLD\n",
    "declared": "# coding: shift_jis\n# 日本語\nb = OLD\n".encode("shift_jis"),
    "bom": codecs.BOM_UTF8 + "b = OLD\n# é\n".encode(),
    "stray byte": "# é\n".encode() + b"# \xff\nb = OLD\n",
    "tabs": b"def f():\n\tif x:\n\t\tb = OLD\n",
    "no final newline": b"a = 1\nb = OLD",
    "trailing spaces": b"a = 1  \n   \nb = OLD\n\n\n",
    "form feed": b"a = 1\n\x0c\nb = OLD\nc = '\r'\n",
}


@pytest.mark.parametrize("data", FILES.values(), ids=FILES)
def test_a_one_line_edit_keeps_every_other_byte(data):
    assert replace(data, "OLD", "NEW") == data.replace(b"OLD", b"NEW")
    assert rewrite(data, decode(data).replace("OLD", "NEW")) == data.replace(b"OLD", b"NEW")


@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be", "utf-32-le"])
def test_wide_encodings(codec):
    data = "\ufeffé = 1\r\nb = 2\r\n".encode(codec)
    assert decode(data) == "é = 1\nb = 2\n"
    assert replace(data, "b = 2", "b = 3\nc = 4") == "\ufeffé = 1\r\nb = 3\r\nc = 4\r\n".encode(codec)


def test_new_text_takes_the_encoding_of_the_file():
    line = b"# Le caf\xe9 est ferm\xe9 en \xe9t\xe9: "
    assert replace(line + b"x\n", "x", "th\xe9") == line + b"th\xe9\n"
    with pytest.raises(ToolError, match="escape sequence"):
        replace(line + b"x\n", "x", "日本")


@pytest.mark.parametrize(
    ("data", "old", "new", "expected"),
    [
        (b"a\r\nb\nc\r\n", "a\nb\nc", "a\nB\nc", b"a\r\nB\nc\r\n"),
        (b"a\r\nb\r\n", "a\r\n", "a\r\nx\r\n", b"a\r\nx\r\nb\r\n"),
        (b"a\r\nb\nc\r\n", "b\n", "", b"a\r\nc\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a  \nb\nc\n", "a\nb\n", "a\nB\n", b"a  \nB\nc\n"),
        (
            b"if a:\n\tb\n\tc\n",
            "if a:\n    b",
            "if a:\n    if z:\n        b",
            b"if a:\n\tif z:\n\t\tb\n\tc\n",
        ),
        (b"class A:\n    def f():\n        b\n", "def f():\n    b", "def f():\n    c", None),
        (b"class A:\n    def f():  \n        b\n", "def f():\n        b", "def f():\n        c", None),
        (b"", "", "x\n", b"x\n"),
    ],
)
def test_replace(data, old, new, expected):
    assert replace(data, old, new) == (expected or data.replace(b" b\n", b" c\n"))


@pytest.mark.parametrize(
    ("data", "old", "new", "message"),
    [
        (b"x = 1\ny\nx = 1\n", "x = 1", "x = 2", "at lines 1, 3"),
        (b"aaa\n", "aa", "b", "more than once"),
        (b"  a\n  b\nz\n\ta\n\tb\n", "a\nb", "c", "at lines 1, 4"),
        (b"a\ndef total(items):\n    pass\n", "def totl(items):", "x", "line 2:\n```\ndef total"),
        (b"a\n", "something else", "x", "nothing is like it"),
        (b"if a:\n    b\nc\n", "if a:\n    b\n    c", "x", "nearest match"),
        (b"a\n", "", "x", "empty"),
        (b"a\n", "a", "a", "the same"),
        (b"a\0b", "a", "x", "binary"),
    ],
)
def test_doubt_is_refused(data, old, new, message):
    with pytest.raises(ToolError, match=message):
        replace(data, old, new)


@pytest.mark.parametrize(
    "line",
    [
        "# ... rest of the code unchanged ...",
        "# Rest of the file remains the same",
        "// ... existing code ...",
        "/* other methods stay unchanged */",
        "<!-- rest of the document -->",
        "... (rest of the code)",
        "...  # unchanged",
        "pass  # same as before",
        "# (remaining functions omitted for brevity)",
        "# ...",
    ],
)
def test_placeholders_are_refused(line):
    old = "a = 1\nb = 2\nc = 3\nd = 4\n"
    with pytest.raises(ToolError, match="stands in for code"):
        rewrite(old.encode(), f"a = 5\n{line}\n")
    with pytest.raises(ToolError, match="stands in for code"):
        replace(old.encode(), "b = 2\nc = 3\nd = 4", line)


@pytest.mark.parametrize(
    "line",
    [
        "# The rest of the line is a comment",
        "# The rest of the code assumes sorted input",
        "return x  # unchanged",
        "# Other functions",
        "...",
        "print('rest of the code unchanged')",
    ],
)
def test_ordinary_comments_are_not_placeholders(line):
    assert rewrite(b"a = 1\n", f"a = 1\n{line}\n") == f"a = 1\n{line}\n".encode()


def test_a_placeholder_that_was_already_there_may_stay():
    assert rewrite(b"# rest of the code unchanged\na\n", "# rest of the code unchanged\nb\n").endswith(b"b\n")


def test_a_rewrite_undoes_drift_unless_that_is_the_change():
    data = b"def f():  \n\tif a:\n\t\treturn 1\n"
    spaced = "def f():\n    if a:\n        return 1\n"
    assert rewrite(data, spaced.replace("1", "2")) == data.replace(b"1", b"2")
    assert rewrite(b"if a:\n\tb\n", "if a:\n  c\n") == b"if a:\n\tc\n"
    assert rewrite(data, spaced) == spaced.encode()


def test_a_large_rewrite_keeps_each_ending():
    data = b"".join(b"line %d%s" % (n, b"\r\n" if n % 3 else b"\n") for n in range(8000))
    changed = b"first" + data[6:-7] + b" last\r\n"
    assert rewrite(data, decode(changed)) == changed


@given(
    st.binary(max_size=200),
    st.sampled_from([b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, b"# coding: utf-7\n"]),
)
def test_any_bytes_come_back_or_the_edit_is_refused(data, start):
    document = load(start + data)
    if document.exact:
        assert document.encode(document.lines) == start + data
    else:
        assert document.codec != "utf-8"
        with pytest.raises(ToolError, match="other bytes"):
            document.encode(document.lines)


LINES = st.lists(st.tuples(st.text("ab \t\xe9", max_size=4), st.sampled_from(["\n", "\r\n"])), max_size=8)


@given(LINES, LINES, st.sampled_from(["\n", "\r\n"]), st.sampled_from(["utf-8", "latin-1", "utf-16"]))
def test_bytes_around_an_edit_never_change(above, below, ending, codec):
    text = "".join(map("".join, [*above, ("OLD", ending), *below]))
    data, expected = text.encode(codec), text.replace("OLD", "NEW").encode(codec)
    assert replace(data, "OLD", "NEW") == expected
    assert rewrite(data, decode(expected)) == expected


@given(
    st.text("ab \t\n", min_size=3, max_size=20),
    st.integers(0, 8),
    st.booleans(),
    st.text("ab \n", max_size=6),
)
def test_an_edit_is_exact_or_about_whitespace_or_refused(text, start, drift, new):
    old = text[start:].replace("\t", "    ") if drift else text[start : start + 6]
    with contextlib.suppress(ToolError):
        result = decode(replace(text.encode(), old, new))
        assert result.count("a") == text.count("a") - old.count("a") + new.count("a")
        assert old not in text or result == text.replace(old, new, 1)
