import inspect
import textwrap

from doggedly.coding.fix.small_model import functions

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


def named(name, source=SOURCE):
    return next(each for each in functions.defined_in({"cart.py": source}) if each.name == name)


def test_a_new_version_keeps_its_decorator_and_docstring_and_gets_its_imports():
    total = named("total")
    assert total.shown == "def total(self):\n    return self.net * rate()"
    assert total.purpose == "With tax."
    imports = "import sys\nfrom decimal import Decimal\n"
    new = imports + "def total(self):\n    # Up.\n    return Decimal(math.ceil(1))\n"
    assert total.replaced(new) == SOURCE.replace(
        "return self.net * rate()", "# Up.\n        return Decimal(math.ceil(1))"
    ).replace("import os\n", "import os\nfrom decimal import Decimal\nimport math\n")
    assert total.replaced("def other():\n    return 1") is None


def test_putting_back_what_was_shown_changes_nothing():
    source = inspect.getsource(textwrap)
    found = functions.defined_in({"textwrap.py": source})
    assert len(found) > 10
    for function in found:
        assert function.replaced(function.shown).split() == source.split()


def test_constants_and_guarded_functions_are_found_unless_they_share_a_line():
    source = "A = 1\nB = 2; C = 3\nif A: D = 4\ntry:\n    def f():\n        e = 5\nfinally:\n    pass\n"
    assert [each.name for each in functions.defined_in({"a.py": source})] == ["A", "f"]


def test_a_constant_is_replaced_in_its_class():
    source = "class Cart:\n    RATES = [\n        1,\n    ]\n    other = 2\n"
    assert named("RATES", source).replaced("RATES = [2]") == "class Cart:\n    RATES = [2]\n    other = 2\n"


def test_a_reply_of_imports_alone_adds_those_that_are_needed():
    function = named("f", "import os\n\n\ndef f():\n    return tax\n")
    assert function.with_imports_of("import sys\nfrom rates import tax").startswith(
        "import os\nfrom rates import tax\n\n"
    )
    assert function.with_imports_of("from rates import tax\nx = 1") is None
