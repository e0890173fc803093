import pytest

from doggedly.coding.repo_map import guidance, overview, relevant_files
from tests.support.workbench import committed

FILES = {f"src/shop/part{n}.py": f"def part{n}():\n    return total\n" for n in range(200)} | {
    "src/shop/money.py": "class Purse:\n    def round_cents(self): ...\n    def other(self): ...\n",
    "src/shop/invoice.py": "from shop.money import Purse\ndef render():\n    Purse().round_cents()\n",
    "web/cart.ts": "export const addItem = () => 1\nexport class Cart {}\n",
    "tests/test_money.py": "def test_round_cents(): ...\n",
    ".env": "round_cents=dummy",
    "package-lock.json": "round_cents",
    "AGENTS.md": "Be brief. " * 100,
    "web/AGENTS.md": "Use tabs.",
}


@pytest.fixture
async def repo(tmp_path):
    return await committed(tmp_path, FILES)


async def test_the_overview_is_ranked_and_fits(repo):
    text = await overview(*repo, "round_cents loses a cent", 600)
    assert text.startswith("src/shop/money.py: round_cents, Purse\n")
    assert "more: src/shop/ (1" in text
    for chars in (0, 10, 100, 1000, 100_000):
        text = await overview(*repo, "(.*[", chars)
        assert len(text) <= chars
    assert "web/cart.ts: addItem, Cart" in text
    assert ".env" not in text


async def test_few_relevant_files(repo):
    for query, expected in [
        ("`round_cents` rounds down", "src/shop/money.py"),
        ('File "/somewhere/src/shop/part7.py", line 2', "src/shop/part7.py"),
        ("tests/test_money.py::test_round_cents failed", "src/shop/money.py"),
        ("shop.invoice should be faster", "src/shop/invoice.py"),
        ("The cart forgets items", "web/cart.ts"),
    ]:
        assert await relevant_files(*repo, query, [], 5000) == {expected: FILES[expected]}


async def test_named_files_come_first_and_whole(repo):
    named = ["AGENTS.md", ".env", "absent.py", "../x", "web/cart.ts"]
    assert list(await relevant_files(*repo, "round_cents()", named, 500)) == [
        "web/cart.ts",
        "src/shop/money.py",
    ]


async def test_guidance_comes_from_the_top_and_above_the_paths(repo):
    assert "tabs" not in await guidance(*repo, ["src/shop/money.py"], 5000)
    text = await guidance(*repo, ["web/cart.ts"], 200)
    assert len(text) <= 200
    assert text.startswith("From AGENTS.md:\nBe brief.")
    assert text.endswith("[cut]\n\nFrom web/AGENTS.md:\nUse tabs.")
