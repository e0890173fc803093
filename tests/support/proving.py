"""A small repository for `doggedly verify`, and changes to it that get each verdict."""

from tests.support.repos import git, make_repo, write_files

_TEST = "from shop import total\n\n\ndef test_{}():\n    assert {}\n"
START = {
    ".gitignore": "__pycache__/\n",
    "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\n',
    "shop.py": "def total(price, fee=0):\n    return price\n",
    "test_plain.py": _TEST.format("plain", "total(7) == 7"),
}
UNTESTED = {"shop.py": "def total(price, fee=0):\n    return price + fee\n"}
PROVEN = UNTESTED | {"test_fee.py": _TEST.format("fee", "total(7, 2) == 9")}
REGRESSED = {"shop.py": "def total(price, fee=0):\n    return fee\n"}


def shop(folder):
    return make_repo(folder, START)


def commit(repo, files, message="Change"):
    """The new commit's id."""
    write_files(repo, files)
    git(repo, "add", "--all")
    git(repo, "commit", "--quiet", "--message", message)
    return git(repo, "rev-parse", "HEAD")
