import pytest

from doggedly.coding.fix.small_model import missing_names

FILES = {
    "src/shop/__init__.py": "",
    "src/shop/cart.py": "def total(amount):\n    return np, tax, RATE, near, far, amont\n",
    "src/shop/rates.py": "import numpy as np\nfrom .x import other, near\nRATE = 2\ndef tax(): ...\n",
    "src/shop/deep/down.py": "from .x import far\n",
}


@pytest.mark.parametrize(
    ("name", "line", "similar"),
    [
        ("np", "import numpy as np", None),
        ("tax", "from shop.rates import tax", None),
        ("RATE", "from shop.rates import RATE", None),
        ("near", "from .x import near", None),
        ("far", None, None),  # that relative import would mean another module here
        ("amont", None, "amount"),
    ],
)
def test_a_missing_name_is_looked_for_in_the_project(name, line, similar):
    found = missing_names.find("src/shop/cart.py", FILES, f"NameError: name '{name}' is not defined")
    assert (found.import_line, found.similar) == (line, similar)


def test_a_name_that_the_file_binds_is_not_missing():
    assert missing_names.find("src/shop/rates.py", FILES, "NameError: name 'np' is not defined") is None
