import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from doggedly.base.errors import ToolError
from doggedly.base.text import fenced
from doggedly.coding.editing.whole_format import parse, parse_files

CODE = "def f():\n    return 1\n"


@pytest.mark.parametrize(
    "opening",
    [
        "src/a.py\n```python\n",
        "Sure!\n\n**src/a.py**\n\n```\n",
        "`src/a.py`:\n```py\n",
        "### 1. `src/a.py` (updated)\n```python\n",
        "File: src/a.py\n~~~\n",
        "**File:** `./src/a.py`\n```python\n",
        "src\\a.py\r\n```python\r\n",
        "Here is the corrected `src/a.py`:\n```python\n",
        "```python\n# src/a.py\n",
        "```python\n# File: src/a.py\n\n",
        "```python src/a.py\n",
        '```python title="src/a.py"\n',
        "```python:src/a.py\n",
        "```src/a.py\n",
        "<think>\nb.py\n```\n</think>\nsrc/a.py\n```\n",
    ],
)
def test_ways_of_naming_the_file(opening):
    assert parse_files(opening + CODE + ("~~~" if "~" in opening else "```")) == {"src/a.py": CODE}


@pytest.mark.parametrize(
    "path", ["my dir/a b.py", "app/[id]/(x).tsx", "é/ü.py", "-rf.py", "__init__.py", "Makefile", ".gitignore"]
)
def test_odd_paths(path):
    assert parse_files(f"{path}\n```\nx\n```") == {path: "x\n"}
    assert parse_files(f"**{path}**\n```\nx\n```") == {path: "x\n"}


def test_a_bare_name_means_the_expected_file():
    assert parse_files(f"a.py\n```\n{CODE}```", expected=["src/a.py", "b.py"]) == {"src/a.py": CODE}


@pytest.mark.parametrize(
    "reply",
    [
        f"Here.\n```python\n{CODE}```\nUse it so:\n```python\nprint(f())\nprint(f() + f() + 100)\n```",
        f"```bash\npip install something-with-a-long-name\n```\n```\n{CODE}```\n```\n>>> f()\n1\n```",
        f"```python\n{CODE}```\nTests:\n```python\ndef test_f():\n    assert f() == 1\n```",
        f"```python\n{CODE}```\nTo use `solution.py`:\n```python\nfrom solution import f\nprint(f())\n```",
        "1. The code:\n   ```python\n   def f():\n       return 1\n   ```",
        f"```python\nsolution.py\n{CODE}```",
        CODE,
    ],
)
def test_the_fitting_block_is_the_one_expected_file(reply):
    assert parse_files(reply, expected=["solution.py"]) == {"solution.py": CODE}


@pytest.mark.parametrize(
    "inner",
    [
        "# T\n\n```sh\nmake\n```\n\nEnd.\n",
        "# T\n\n```\nmake\n```\n\nEnd.\n",
        "# T\n\n```\nmain.py\n```\n\n```python\nx\n```\n",
        "# T\n\nsetup.py\n```python\nx\n```\n",
        "````\n```sh\nx\n```\n````\n",
    ],
)
@pytest.mark.parametrize(
    "after", ["", "\n\nb.py\n```\nx\n```", "\nb.py\n```\nx\n```", "\n\nRun:\n```\nmake\n```"]
)
def test_markdown_with_fences_is_written_whole(inner, after):
    files = parse_files(f"README.md\n```markdown\n{inner}```{after}")
    assert files == {"README.md": inner} | ({"b.py": "x\n"} if "b.py" in after else {})


@pytest.mark.parametrize(
    "inner", ['"""\n```\nx\n```\n"""\n', 'def f():\n    """\n    ```\n    x\n    ```\n    """\n']
)
def test_fences_in_a_docstring(inner):
    assert parse_files(f"a.py\n```python\n{inner}```") == {"a.py": inner}


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (f"a.py\n```\n{CODE}```\nb.py\n```python\ndef g(", "b.py is never closed"),
        (f"a.py\n```python\n{CODE}\nb.py\n```python\n{CODE}```", "a.py is never closed"),
        ("README.md\n```\n# T\n```sh\nmake\n```\nmore", "never closed"),
        ("README.md\n```\n# T\n```\nmake\n```\nmore", "never closed"),
        ("I have fixed it.", "holds no file"),
        ("```sh\npytest\n```", "No code block has a path"),
        ("a.py\n```\nx\n```\na.py\n```\ny\n```", "twice"),
        ("a.py\n```diff\n--- a/a.py\n+++ b/a.py\n```", "is a patch"),
        ("a.py\n```\n<<<<<<< SEARCH\nx\n```", "is a patch"),
        ("```\n" * 5000, "more than 2000 fences"),
    ],
    ids=range(10),
)
def test_refusals(reply, message):
    with pytest.raises(ToolError, match=message):
        parse_files(reply, expected=["a.py"])


def test_deleting():
    reply = "DELETE old.py\n\nq.sql\n```\nDELETE new.py\n```\n**DELETE** `src/b c.py`"
    assert parse(reply)[1] == ["old.py", "src/b c.py"]
    assert parse_files(reply) == {"q.sql": "DELETE new.py\n"}
    assert parse_files("DELETE old.py") == {}


PIECES = st.sampled_from(["```", "````", "```py", "~~~", "  ```", "a.py", "b.md", "# c.py", "", "x", '"""'])


@given(st.dictionaries(st.sampled_from(["a.py", "d/b.md"]), st.lists(PIECES, min_size=1), min_size=1))
def test_properly_fenced_files_come_back_exactly(given_files):
    files = {path: "\n".join(lines) + "\n" for path, lines in given_files.items()}
    assert parse_files("\n\n".join(f"{path}\n{fenced(text)}" for path, text in files.items())) == files


@given(st.lists(PIECES | st.text(max_size=8)))
def test_any_reply_is_read_or_refused(lines):
    reply = "\n".join(lines)
    with contextlib.suppress(ToolError):
        for content in parse_files(reply, expected=["a.py"]).values():
            assert all(word in reply for word in content.split())
