import json

import pytest

from doggedly.base.errors import ToolError
from doggedly.coding.tools import open_coding
from tests.support.repos import git, write_files
from tests.support.workbench import Coder, committed

FILES = {
    "src/a.py": b"x = 1\r\ny = 2\r\n",
    "long.txt": "".join(f"line {n}\n" for n in range(1, 10_001)),
    "logo.png": b"\x89PNG\0",
    ".gitignore": "ignored.txt\n",
    "ignored.txt": "private-note",
    ".env": "API_KEY=dummy-value-123\nPIN_SECRET=42a\nMODE=development\n",
    "tests/server.key": "-----BEGIN KEY-----\nZHVtbXlkdW1teWR1bW15ZHVtbXk=\n-----END KEY-----\n",
}


@pytest.fixture
async def coder(tmp_path):
    return Coder(*await committed(tmp_path, FILES))


async def test_opening_touches_nothing_and_the_schemas_are_short():
    kit = {"repo": None, "tree": "t", "commit": "c", "environment": {}, "other": 1}
    toolbox = await open_coding(None, kit)
    assert await toolbox.save() == kit
    assert len(json.dumps([tool.spec() for tool in toolbox.tools])) < 2500
    assert [tool.name for tool in toolbox.tools if tool.ends] == ["finish", "give_up"]


async def test_reading_and_searching(coder):
    assert await coder("read_file", path="./src/a.py") == "x = 1\ny = 2"
    assert (
        await coder("read_file", path=f"{coder.kit['repo']}/src/a.py", start="2")
        == "[Lines 2 to 2 of 2]\ny = 2"
    )
    assert (
        await coder("read_file", path="long.txt", start=5, end=6) == "[Lines 5 to 6 of 10000]\nline 5\nline 6"
    )
    assert len(await coder("read_file", path="long.txt", end=None)) < 25_000
    assert "src/" in (await coder("read_file", path=".")).split("\n")
    assert await coder("search", pattern=r"y = \d", path="src") == "src/a.py:2: y = 2"
    assert (await coder("search", pattern="line")).endswith("Narrow the pattern, or give a path.]")


async def test_edits_and_commands_see_each_other(coder):
    await coder("edit_file", path="src/a.py", old="y = 2", new="y = 3")
    assert await coder.file("src/a.py") == b"x = 1\r\ny = 3\r\n"
    assert await coder("run", command="grep y src/a.py; echo made > b.txt; exit 3") == "Exit code 3.\ny = 3"
    assert await coder("read_file", path="b.txt") == "made"
    await coder("run", command="rm b.txt")
    assert await coder("run", command="test -e b.txt") == "Exit code 1."
    assert git(coder.kit["repo"], "status", "--porcelain") == ""


async def test_a_replayed_command_acts_once(coder):
    before = coder.kit
    for _ in range(2):
        coder.kit = before
        await coder("run", command="echo once >> log.txt")
    assert await coder.file("log.txt") == b"once\n"


async def test_the_mode_stays(coder):
    await coder("run", command="echo 'echo one' > go.sh; chmod +x go.sh")
    await coder("edit_file", path="go.sh", old="one", new="two")
    assert await coder("run", command="./go.sh") == "Exit code 0.\ntwo"


async def test_odd_paths(coder):
    for path in ("my dir/a b.txt", "app/[id]/*.txt", "é/ü.txt", "-rf", ":(top)x"):
        await coder("write_file", path=path, content="one\n")
        await coder("edit_file", path=path, old="one", new="two")
        assert await coder("search", pattern="two", path=path) == f"{path}:1: two"


@pytest.mark.slow
async def test_a_command_that_hangs_or_floods_gives_a_short_result(coder):
    assert (await coder("run", command="echo started; sleep 60", timeout=1)).startswith("Timed out.\nstarted")
    flood = await coder("run", command="read answer; seq 1000000")
    assert len(flood) < 9000
    assert flood.endswith("\n1000000")


async def test_paths_cannot_leave_the_tree(coder, tmp_path):
    write_files(tmp_path, {"outside/a.txt": "outside"})
    await coder("run", command=f"ln -s {tmp_path}/outside folder; ln -s {tmp_path}/outside/a.txt file")
    commit = coder.kit["commit"]
    outside = ["../outside/a.txt", "src/../../a", f"{tmp_path}/outside/a.txt", "folder/a.txt", "file", "a\0b"]
    for path in [*outside, ".git/config", "sub/.GIT/hooks/x", "..\\a", "src/a.py/b"]:
        with pytest.raises(ToolError):
            await coder("read_file", path=path)
        with pytest.raises(ToolError):
            await coder("write_file", path=path, content="changed")
    assert coder.kit["commit"] == commit
    assert (tmp_path / "outside/a.txt").read_text() == "outside"


async def test_secrets_and_ignored_files_never_reach_the_model(coder):
    for path in (".env", "tests/server.key", "ignored.txt"):
        with pytest.raises(ToolError):
            await coder("read_file", path=path)
    assert await coder("search", pattern="dummy|private-note|ZHVt") == "No matches."
    output = await coder("run", command="cat .env tests/server.key ignored.txt; tr a-z A-Z < .env; touch new")
    assert "MODE=development" in output
    assert not any(value in output.lower() for value in ("dummy", "42a", "zhvt", "private-note"))
    assert await coder.file(".env") == FILES[".env"].encode()
    assert await coder.file("new") == b""


async def test_mistakes_are_explained(coder):
    for name, arguments, message in [
        ("read_file", {"path": "a.py"}, "Did you mean src/a.py"),
        ("read_file", {"path": "logo.png"}, "binary"),
        ("read_file", {"path": "src/a.py", "start": 9}, "has 2 lines"),
        ("read_file", {"path": "src/a.py", "start": "nan"}, "whole number"),
        ("read_file", {"file": "a"}, r"no argument `file`. Call read_file\(path, start\?, end\?\)"),
        ("write_file", {"path": "src", "content": ""}, "is a folder"),
        ("write_file", {"path": "a", "content": {}}, "must be a string"),
        ("edit_file", {"path": "src/a.py", "old": "x"}, "`new` is missing"),
        ("search", {"pattern": "("}, "regular expression"),
        ("run", {"command": " "}, "plain text"),
    ]:
        with pytest.raises(ToolError, match=message):
            await coder(name, **arguments)
