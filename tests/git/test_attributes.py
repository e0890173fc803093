"""Trees hold files as a checkout has them, and commits as git stores them."""

import pytest

from doggedly.base.errors import ToolError
from tests.support.repos import git, make_repo, write_files

RULES = "* text=auto\n*.csv eol=crlf\n*.ps1 working-tree-encoding=UTF-16LE\n*.c ident\n*.raw -text\n"
FILES = {"a.csv": b"1\r\n2\r\n", "a.ps1": "é\n".encode("utf-16-le"), "a.c": b"$Id$\n", "a.raw": b"r\r\n"}


@pytest.fixture
def checkout(tmp_path):
    top = make_repo(tmp_path / "repo", {"old.txt": b"stored\r\nso\r\n", "old.csv": b"stored\r\n"})
    write_files(top, {".gitattributes": RULES, **FILES})
    git(top, "add", ".gitattributes", *FILES)
    git(top, "commit", "-m", "Attributes")
    return top


async def test_a_tree_is_as_a_clone_is(repo, base, checkout, tmp_path, contents):
    git(tmp_path, "clone", "--separate-git-dir=elsewhere", str(checkout), "clone")
    (tmp_path / "clone/.git").unlink()
    tree = await repo.tree("t", base)
    assert contents(tree.path) == contents(await repo.export("e", base)) == contents(tmp_path / "clone")
    assert (tree.path / "a.csv").read_bytes() == b"1\r\n2\r\n"
    assert await tree.commit(await repo.files(base)) == await tree.commit() == base


async def test_what_a_command_writes_is_stored_as_git_would(repo, base):
    tree = await repo.tree("t", base)
    written = {"a.csv": b"1\r\n3\r\n", "a.ps1": "ü\n".encode("utf-16-le"), "old.txt": b"stored\r\nnew\r\n"}
    write_files(tree.path, written | {"new.raw": b"n\r\n"})
    assert await repo.read(await tree.commit(), [*written, "new.raw"]) == {
        "a.csv": b"1\n3\n",
        "a.ps1": "ü\n".encode(),
        "old.txt": b"stored\r\nnew\r\n",
        "new.raw": b"n\r\n",
    }
    write_files(tree.path, {"a.ps1": b"odd"})
    with pytest.raises(ToolError, match=r"a\.ps1"):
        await tree.commit()


async def test_an_edit_is_stored_as_git_would(repo, base):
    commit = await repo.write(base, dict.fromkeys(["b.csv", "b.py", "b.raw", "old.txt"], b"x\r\n"))
    stored = await repo.read(commit, ["b.csv", "b.py", "b.raw", "old.txt"])
    assert list(stored.values()) == [b"x\n", b"x\n", b"x\r\n", b"x\r\n"]


async def test_other_attributes_reach_files_that_did_not_change(repo, base):
    await repo.export("e", base)
    await repo.tree("t", base)
    commit = await repo.write(base, {".gitattributes": None})
    for folder in (await repo.export("e", commit), (await repo.tree("t", commit)).path):
        assert (folder / "a.csv").read_bytes() == b"1\n2\n" and not (folder / ".gitattributes").exists()


async def test_uncommitted_work_is_stored_as_git_would(opened, checkout):
    git(checkout, "config", "core.autocrlf", "true")
    (checkout / ".gitattributes").unlink()
    write_files(checkout, {"new.txt": b"n\r\n"})
    repo = await opened(checkout)
    assert await repo.read(await repo.base(uncommitted=True), ["new.txt"]) == {"new.txt": b"n\n"}
