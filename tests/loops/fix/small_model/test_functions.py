import inspect
import textwrap

from doggedly.loops.fix.small_model import functions

SOURCE = '''"""Carts."""
import os


def rate():
    return 2


class Cart:
    @property
    def total(self):
        """With tax."""
        return self.net * rate()

    def empty(self):
        return not self.net
'''


def suspects(failure="", clues=""):
    return functions.suspects({"cart.py": SOURCE}, failure, clues)


def test_where_it_raised_comes_first_then_what_is_named_then_what_that_calls():
    assert [each.node.name for each in suspects(clues="cart.total")] == ["total", "rate"]
    trace = "TypeError\ncart.py:13 in total: x\ncart.py:6 in rate: return 2"
    assert [each.node.name for each in suspects(trace, "total")] == ["rate", "total"]


def test_a_new_version_keeps_its_decorator_and_docstring_and_gets_its_imports():
    (total, _) = suspects(clues="total")
    assert total.shown == "def total(self):\n    return self.net * rate()"
    imports = "import sys\nfrom decimal import Decimal\n"
    new = imports + "def total(self):\n    # Up.\n    return Decimal(math.ceil(1))\n"
    assert total.replaced(new) == SOURCE.replace(
        "return self.net * rate()", "# Up.\n        return Decimal(math.ceil(1))"
    ).replace("import os\n", "import os\nfrom decimal import Decimal\nimport math\n")
    assert total.replaced("def other():\n    return 1") is None


def test_putting_back_what_was_shown_changes_nothing():
    source = inspect.getsource(textwrap)
    found = functions.suspects({"textwrap.py": source}, "", "textwrap.py")
    assert len(found) > 10
    for function in found:
        assert function.replaced(function.shown).split() == source.split()
