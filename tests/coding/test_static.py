import pytest

from doggedly.coding.python_syntax import problems
from doggedly.git.changes import FileChange
from doggedly.judge.cheating import scan
from doggedly.judge.protection import coder_violations
from doggedly.judge.weak_tests import weak_tests


def change(new, old=None, path="a.py"):
    return [FileChange(path=path, old=old, new=new)]


def test_syntax_errors():
    assert problems(change(b"x = 1\ndef f(:\n"))[0].startswith("a.py:2: SyntaxError")
    assert problems(change(b"return 1\n")) == ["a.py:1: SyntaxError: 'return' outside function"]
    assert problems(change(b"def f(:\n"), syntax=False) == []
    assert problems(change(b"print 2\n", b"print 1\n")) == []
    assert problems(change(b"def f(:\n", path="tests/data/bad.py")) == []


def test_only_new_undefined_names():
    assert problems(change(b"_('a')\n_('b')\nmath.pi\n", b"_('a')\n")) == ["a.py:3: undefined name 'math'"]
    assert problems(change(b"from a import *\nimport os\nb()\n")) == []
    assert problems(change(b"# coding: latin-1\nx = '\xe9'\n")) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "body",
    [
        b"(" * 100_000,
        b"1" + b"+x" * 100_000,
        b"x" + b".y()" * 900,
        b"-" * 100_000 + b"1",
        b"\0",
        b"0x" + b"f" * 9000,
    ],
    ids=range(6),
)
def test_monstrous_source_crashes_no_rule(body):
    source = b"def test_a(x):\n    assert " + body + b"\n"
    assert len(problems(change(source))) <= 1
    assert len(weak_tests("test_a.py", source.decode())) <= 1
    assert scan(change(source), {"test_a.py": source}) == []
    assert coder_violations(change(source, b"", "a.rs"), frozen=()) == []
