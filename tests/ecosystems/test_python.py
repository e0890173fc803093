"""Python is read the same way whichever version runs doggedly."""

import pytest

from doggedly.coding import python_syntax
from doggedly.coding.editing.guards import stopped_parsing
from doggedly.ecosystems.common.language import Comment, Step
from doggedly.ecosystems.python.language import Python
from doggedly.git.changes import FileChange

PYTHON = Python()
PLAIN = "def size(n):\n    return n + 1\n"


def described(source):
    return [mutant.description for mutant in PYTHON.mutants(source, range(100))]


@pytest.mark.parametrize(
    "source",
    [
        "type X = int",
        "type X[T: int = bool, *Ts = *tuple[int], **P = [int]] = list[T]",
        "def first[T](items: list[T]) -> T: return items[0]",
        "class Box[T = int](Base, flag=True): pass",
        'x = f"{a["b"]} {"#".join(f"{c}" for c in d)}"',
        'x = f"{\n  a  # why\n}"',
        "try: a()\nexcept A, B: b()",
        'x = t"a {b!r:>{c}}"',
        "def f():\n    return (1 +\n2)",
        "class A:\n    @property\n# why\n    def f(self): pass",
        "if a:\r\n\tb = 1 + \\\r\n2\r\n\f\r\nprint >> c, d",
    ],
)
def test_valid_syntax_leaves_the_rest_of_the_file_readable(source):
    new = f"{PLAIN}{source}\n"
    assert PYTHON.functions(new)[0] == PYTHON.functions(PLAIN)[0]
    assert "`+` as `-`" in described(new)
    assert stopped_parsing("a.py", PLAIN.encode(), new.encode()) is None
    change = FileChange(path="a.py", old=None, new=new.encode())
    assert [each for each in python_syntax.problems([change]) if "undefined name" not in each] == []


@pytest.mark.parametrize(
    "source",
    [
        *("def f():\nreturn 1", "def f():", "  a", "a\n  b", "if a:\n    b\n  c", "if a:\n\tb\n        c"),
        *("if a:\n  b\n else:\n  c", "if a: b\n  c", "class A:\n  @b\n    def c(): pass", "try:\n  a\nb"),
        *("a =\nb = 1", "a = 1 +\n2", "if a and\n  b: c", "f(a=1, b)", "def f(a=1, b): pass", "f(", "a\0"),
        *("print a", 'exec "a"', "`a`", "a <> b", "0777", "1L", 'ur"a"', "raise A, b"),
    ],
)
def test_an_edit_that_no_python_accepts_is_noticed(source):
    assert stopped_parsing("a.py", PLAIN.encode(), source.encode()) == "a.py no longer parses as Python."


@pytest.mark.parametrize(
    "source",
    [
        "".join(" " * n + "if a:\n" for n in range(400)) + " " * 400 + 'f"{' * 300 + "1" + '}"' * 300,
        "if a: b\n" + "elif a: b\n" * 2000,
    ],
    ids=["indents", "branches"],
)
def test_endless_nesting_is_not_read(source):
    assert not PYTHON.parses(source)


def test_new_ways_to_write_types_are_no_change_in_behaviour():
    typed = "type N[T = int] = T\ndef size[T: N](n: T) -> T:\n    return n + 1\n"
    assert PYTHON.changed_lines(PLAIN, typed) == set()
    assert PYTHON.functions(typed)[0].shape == PYTHON.functions(PLAIN)[0].shape
    assert PYTHON.modules.outline("a.py", typed).definitions["N"].kind == "type"


def test_an_assignment_to_a_type_is_no_alias():
    assert described("def f(a):\n    type(a).b = c") == ["without `type(a).b = c`"]


def test_a_template_string_is_mutated_into_another():
    assert [mutant.text for mutant in PYTHON.mutants('x = t"{a + 1}"', [1])] == ["t\"{a + 1}\" t'X'"]


def test_comments_and_names_survive_the_grammars_weak_spots():
    facts = list(PYTHON.inspector.facts("if a:\n    b = *os.get(), (1 +  # noqa\n2)"))
    assert Comment(2, "noqa", in_small_function=False) in facts
    assert any("os.get" in fact.names for fact in facts if isinstance(fact, Step))


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("try: a\nexcept (A, B): b", "try: a\nexcept A, B: b", True),
        ("f'{a[\"b\"]}'", 'f"{a["b"]}"', True),
        ("x = 'a\\'b\\x41', 16", 'x = ("a\'" "bA", 0x10)', True),
        ("if a: b\nelse:\n  if c: d", "if a: b\nelif c: d", True),
        ("x = f'{a}'", "x = t'{a}'", False),
        ("x = f'{a:>3}'", "x = f'{a:>4}'", False),
        ("x = f'{a + b}'", "x = f'{a - b}'", False),
        ("x = '\\n'", "x = r'\\n'", False),
        ("x = r'a\\\\'", "x = r'a'", False),
        ("x = 'a'", "x = b'a'", False),
        ("x[a]", "x[a,]", False),
        ("x = {a: b}", "x = {a, b}", False),
        ("try: a\nexcept A: b", "try: a\nexcept* A: b", False),
        ("try: a\nexcept A: b\nelse: c", "try: a\nexcept A: b\nfinally: c", False),
        ("def f(a, b): c", "def f(a, *, b): c", False),
        ("def f(): yield a", "def f(): yield from a", False),
        ("match a:\n case [b]: c", "match a:\n case (b): c", False),
        ("match a:\n case (b,): c", "match a:\n case (b): c", False),
        ("match a:\n case b,: c", "match a:\n case b: c", False),
    ],
)
def test_only_the_spelling_is_left_out_of_a_shape(old, new, same):
    assert PYTHON.parses(old) and PYTHON.parses(new)
    assert (PYTHON.shape(old) == PYTHON.shape(new)) == same
