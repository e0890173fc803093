"""Edits lose nothing, and the tools see what the tests see."""

import pytest

from doggedly.base.errors import ToolError
from doggedly.coding.editing.whole_files import apply_whole
from doggedly.coding.workbench import Workbench
from doggedly.tools.tool import RESULT_CHARS
from tests.support.repos import write_files
from tests.support.workbench import Coder, committed

PRICES = "sku,name,price\n" + "".join(
    f"{n:05},{'a product of some kind ' * 2}{n},9.99\n" for n in range(1500)
)
FILES = {
    "prices.csv": PRICES,
    "short.csv": PRICES[:12_000].rpartition("\n")[0] + "\n",
    "shop.py": "def total(x):\n    y = x * 2\n    return y\n",
    "fees.json": '{"card": 1}\n',
    "wide.txt": "w" * 3000 + "\n",
    "tests/data/first.log": "",
    ".gitignore": "gen/\n*.out\nnode_modules\n",
    "gen/schema.py": "VERSION = 7\n",
    "gen/.env": "KEY=dummy VERSION\n",
    "node_modules/left/index.js": "VERSION\n",
    "private.out": "VERSION",
}


@pytest.fixture
async def coder(tmp_path):
    coder = Coder(*await committed(tmp_path, FILES))
    coder.kit["environment"]["readable"] = [str(tmp_path / "repo" / name) for name in ("gen", "node_modules")]
    return coder


async def test_huge_lines_hide_no_match_and_a_file_that_is_not_searched_is_named(tmp_path):
    minified = {f"{name}.min.js": "total();" * 375_000 for name in "abc"}
    files = minified | {"dump.sql": "total\n" * 1_500_000, "shop.py": FILES["shop.py"]}
    coder = Coder(*await committed(tmp_path, files | {"wide.ps1": "total".encode("utf-16")}))
    *hits, notice = (await coder("search", pattern="total")).splitlines()
    assert [hit.partition(":")[0] for hit in hits] == [*minified, "shop.py"]
    assert "dump.sql, wide.ps1" in notice
    with pytest.raises(ToolError, match="9,000,000 bytes"):
        await coder("read_file", path="dump.sql")


def body(result):
    return "".join(line for line in f"{result}\n".splitlines(True) if not line.startswith(("[", "Exit")))


@pytest.mark.slow_cases
@pytest.mark.parametrize(
    ("path", "tool", "arguments"),
    [
        ("prices.csv", "read_file", {"path": "prices.csv"}),
        ("short.csv", "read_file", {"path": "short.csv", "start": 5, "end": 150}),
        ("short.csv", "run", {"command": "cat ./short.csv"}),
        ("wide.txt", "read_file", {"path": "wide.txt"}),
        ("prices.csv", "run", {"command": "head -100 *ces.csv"}),
    ],
)
async def test_a_file_is_not_rewritten_from_a_part_of_it(coder, path, tool, arguments):
    shown = body(await coder(tool, **arguments))
    with pytest.raises(ToolError, match="would lose"):
        await coder("write_file", path=path, content=shown + "one,more,1\n")
    assert await coder.file(path) == FILES[path].encode()


async def test_a_command_that_drops_the_unread_part_is_told_so(coder):
    await coder("read_file", path="prices.csv", end=3)
    assert await coder("run", command="echo one,more,1 >> prices.csv") == "Exit code 0."
    assert "has lost 1,498 lines" in await coder("run", command="sed -i 3q prices.csv")


async def test_a_file_that_was_read_in_pages_may_be_rewritten(coder):
    pages, start = [], 1
    while start:
        page = await coder("read_file", path="prices.csv", start=start)
        pages.append(body(page))
        start = int(page.rpartition("start=")[2].rstrip(".]")) if "start=" in page else 0
        await coder("edit_file", path="fees.json", old="}", new=" }")
    assert "".join(pages) == PRICES
    await coder("write_file", path="prices.csv", content="sku\n")
    assert await coder.file("prices.csv") == b"sku\n"


async def test_a_rewrite_that_keeps_the_unread_part_is_taken(coder):
    await coder("read_file", path="prices.csv")
    assert await coder("write_file", path="prices.csv", content=PRICES.replace("1400,9", "1400,8"))
    await coder("read_file", path="short.csv", end=3)
    await coder("run", command="rm short.csv")
    assert await coder("write_file", path="short.csv", content="new\n") == "Wrote short.csv."


async def test_results_fit_their_room_and_say_what_they_show(coder):
    token = RESULT_CHARS.set(1000)
    try:
        read, found = await coder("read_file", path="prices.csv"), await coder("search", pattern="product")
        ran = await coder("run", command="cat prices.csv; touch x.out")
    finally:
        RESULT_CHARS.reset(token)
    assert max(map(len, (read, found, ran))) <= 1000
    assert read.startswith(f"[Lines 1 to {len(body(read).splitlines())} of 1501]")
    assert "There are more" in found and "characters left out" in ran and "x.out" in ran
    assert (await coder("search", pattern="www")).endswith("[... the line goes on]")


async def test_what_parsed_still_parses(coder):
    commit = coder.kit["commit"]
    with pytest.raises(ToolError, match=r"fees\.json no longer parses as JSON .*line 1"):
        await coder("edit_file", path="fees.json", old="1}", new="1,}")
    assert coder.kit["commit"] == commit
    assert "no longer parses" in await coder("write_file", path="shop.py", content="lazy import json\n")
    assert coder.kit["commit"] != commit  # only the project's own tools can refuse code
    assert "fees.json no longer parses" in await coder("run", command="echo , >> fees.json")
    assert await coder("edit_file", path="fees.json", old="1", new="2") == "Edited fees.json."


async def test_generated_files_that_tests_get_can_be_read_but_not_changed(coder, tmp_path):
    assert (await coder("read_file", path="gen/schema.py")).endswith("cannot be changed.]\nVERSION = 7")
    assert "gen/ (not in git)" in await coder("read_file", path=".")
    assert "schema.py (not in git)" in await coder("read_file", path="gen")
    assert await coder("search", pattern="VERSION") == "gen/schema.py:1: VERSION = 7"
    assert (
        await coder("search", pattern="V", path="node_modules/left")
        == "node_modules/left/index.js:1: VERSION"
    )
    with pytest.raises(ToolError, match="cannot be changed"):
        await coder("edit_file", path="gen/schema.py", old="7", new="8")
    (tmp_path / "repo/gen/out").symlink_to("../private.out")
    (tmp_path / "repo/gen/settings").symlink_to(".env")
    for path in ("private.out", "gen/.env", "gen/out", "gen/settings"):
        with pytest.raises(ToolError):
            await coder("read_file", path=path)
    assert await coder("search", pattern="VERSION", path="gen") == "gen/schema.py:1: VERSION = 7"


async def test_by_products_are_left_out_and_said(coder, tmp_path):
    base = coder.kit["commit"]
    command = (
        "printf 'SQLite format 3\\0' > data; echo made > out.log; cp shop.py 'shop [1].py.bak'; "
        "touch dev.sqlite3 x.out tests/data/second.log new.py cache.js$((1+1)); mkdir __pycache__; "
        "touch __pycache__/x"
    )
    said = await coder("run", command=command)
    left = ["data", "dev.sqlite3", "out.log", "shop [1].py.bak", "x.out"]
    assert coder.kit["left_out"] == left and ", ".join(left) in said and "in the change: cache.js2." in said
    changes = await coder.repository.changes(base, coder.kit["commit"])
    assert [change.path for change in changes] == ["cache.js2", "new.py", "tests/data/second.log"]
    await coder("edit_file", path="shop.py", old="2", new="3")
    assert await coder("run", command="cat out.log; grep -c 2 *.bak") == "Exit code 0.\nmade\n1"
    assert (await coder("read_file", path="out.log")).endswith("tests do not get it.]\nmade")
    assert await coder.repository.adopt("task", coder.kit["commit"]) == coder.kit["commit"]

    await coder("write_file", path="out.log", content="")
    await coder("run", command="echo kept > out.log")
    assert await coder.file("out.log") == b"kept\n" and "out.log" not in coder.kit["left_out"]

    write_files(tmp_path, {"outside": "private"})
    await coder("run", command=f"ln -sf {tmp_path}/outside x.out")
    with pytest.raises(ToolError):
        await coder("read_file", path="x.out")


async def test_a_whole_ignored_folder_is_said_once(coder):
    coder.kit["environment"]["readable"] = []
    await coder("run", command="mkdir -p gen/a new; echo 1 > gen/a/x.py; touch new/y.out")
    assert coder.kit["left_out"] == ["gen/", "new/y.out"]
    assert await coder("search", pattern="^1$") == "gen/a/x.py:1: 1"


async def test_ignored_files_stay_out_of_the_change(coder):
    base = coder.kit["commit"]
    with pytest.raises(ToolError, match=r"git ignores x\.out"):
        await coder("write_file", path="x.out", content="x")
    with pytest.raises(ToolError, match=r"git ignores x\.out"):
        await apply_whole(coder.repository, base, "x.out\n```\nx\n```", expected=[])
    await coder("run", command="touch cache.txt")
    assert "cache.txt" in await coder("edit_file", path=".gitignore", old="gen/", new="gen/\ncache.txt")
    assert coder.kit["left_out"] == ["x.out", "cache.txt"]
    assert [change.path for change in await coder.repository.changes(base, coder.kit["commit"])] == [
        ".gitignore"
    ]


async def test_a_whole_file_reply_does_not_cut_a_long_file(coder):
    with pytest.raises(ToolError, match="over half"):
        await apply_whole(coder.repository, coder.kit["commit"], "prices.csv\n```\nsku\n```", expected=[])


async def test_the_first_line_of_output_keeps_its_indentation(coder):
    assert await coder("run", command="echo; tail -2 shop.py") == "Exit code 0.\n    y = x * 2\n    return y"


async def test_the_log_gets_a_small_diff(coder):
    await coder("edit_file", path="shop.py", old="x * 2", new="x * 3")
    await coder("write_file", path="new.txt", content="\x1b[2Jline\n" * 30)
    assert coder.log[0] == "Edited shop.py (+1 -1)\n-    y = x * 2\n+    y = x * 3"
    assert coder.log[1] == "Created new.txt (+30 -0)\n" + "+line\n" * 12 + "… and 18 more lines"


async def test_history(coder):
    await coder("write_file", path="new.txt", content="x")
    bench = Workbench(coder.context, coder.kit)
    assert (await bench.history("shop.py")).endswith(" Ada Tester: Start")
    assert await bench.history() == await bench.history("shop.py")
    assert await bench.history("new.txt") == "No commit has changed that."
