"""A small shop, and a change to it that `verify` judges."""

from doggedly import Client
from tests.support.repos import git, make_repo, write_files
from tests.support.sandbox import sandbox_name

NAME = "\n\ndef name():\n    return 'shop'\n"
WRONG = "def total(price, fee):\n    return price - fee\n" + NAME
FIXED = "def total(price, fee):\n    return price + fee\n" + NAME
TEST_NAME = "import shop\n\n\ndef test_name():\n    assert shop.name() == 'shop'\n"
TEST_TOTAL = {"tests/test_total.py": "import shop\n\n\ndef test_total():\n    assert shop.total(7, 2) == 9\n"}
SHOP = {"shop.py": WRONG, "tests/test_name.py": TEST_NAME}
FIX = {"shop.py": FIXED} | TEST_TOTAL
QUICK = {"mutants": 0, "coverage": False}


def changed(folder, change, base=SHOP):
    """A repository whose branch `change` is checked out. None deletes a file."""
    repo = make_repo(folder / "repo", base)
    git(repo, "checkout", "--quiet", "-b", "change")
    write_files(repo, {path: text for path, text in change.items() if text is not None})
    for path in (path for path, text in change.items() if text is None):
        (repo / path).unlink()
    git(repo, "add", "--all")
    git(repo, "commit", "--message", "Change")
    return repo


async def verify(folder, change, base=SHOP, *, settings=QUICK, **request):
    repo = changed(folder, change, base)
    async with Client(sandbox=sandbox_name(), **settings) as client:
        return await client.work((await client.submit("verify", {"repo": str(repo), **request})).id)


def quick_proof(output):
    """The level, leaving aside that QUICK switches off coverage and mutants."""
    lacks_only_those = output["gaps"] and all(gap.endswith("switched off.") for gap in output["gaps"])
    return "proven" if output["proof"] == "checked" and lacks_only_those else output["proof"]
