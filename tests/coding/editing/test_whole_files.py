import pytest

from doggedly.base.errors import ToolError
from doggedly.coding.editing.whole_files import apply_whole
from tests.support.workbench import committed

FUNCTIONS = "".join(f"def f{n}(x):\n    y = x\n    y += {n}\n    return y\n\n\n" for n in range(6))
LONG = f'"""Doc."""\n\nimport os\n\n\n{FUNCTIONS}class A:\n    def m(self):\n        return 1\n'
FILES = {"a.py": b"x = 1\r\ny = 2  \r\nz = 3\r\n", "b.py": "# b.py\nb = 1\n", "long.py": LONG, ".env": "A=b"}


@pytest.fixture
async def apply(tmp_path):
    repository, commit = await committed(tmp_path, FILES)

    async def changes(text, expected=("a.py", "b.py", "long.py")):
        new = await apply_whole(repository, commit, text, expected=expected)
        return {
            change.path: change.new and change.new.decode()
            for change in await repository.changes(commit, new)
        }

    return changes


async def test_writes_and_deletes_keeping_bytes(apply):
    reply = "a.py\n```\nx = 1\ny = 2\nz = 4\n```\nnew/c.py\n```\nc\n```\nDELETE b.py"
    assert await apply(reply) == {"a.py": "x = 1\r\ny = 2  \r\nz = 4\r\n", "b.py": None, "new/c.py": "c\n"}


async def test_a_first_line_that_names_the_file_stays(apply):
    assert await apply("```python\n# b.py\nb = 2\n```") == {"b.py": "# b.py\nb = 2\n"}


async def test_an_unnamed_block_is_known_by_its_content(apply):
    assert list(await apply("```python\nx = 1\ny = 2\nz = 4\n```")) == ["a.py"]


async def test_a_changed_function_alone_goes_in_its_place(apply):
    fixed = "def f2(x):\n    return math.floor(x)\n"
    expected = LONG.replace("def f2(x):\n    y = x\n    y += 2\n    return y\n", fixed)
    assert await apply(f"```python\nimport math\nimport os\n{fixed}print(f2(1))\n```") == {
        "long.py": expected.replace("import os\n", "import os\nimport math\n")
    }
    for method in ("class A:\n    def m(self):\n        return 2", "def m(self):\n    return 2"):
        assert await apply(f"long.py\n```\n{method}\n```") == {
            "long.py": LONG.replace("return 1", "return 2")
        }
    added = await apply("long.py\n```\ndef g():\n    pass\ndef h():\n    pass\n```")
    assert added == {"long.py": f"{LONG}\n\ndef g():\n    pass\n\n\ndef h():\n    pass\n"}


async def test_most_of_a_file_may_go_when_that_is_meant(apply):
    assert await apply("DELETE long.py\n\nlong.py\n```\nx = 1\n```") == {"long.py": "x = 1\n"}
    moved = await apply(f"long.py\n```\nfrom c import *\n```\nc.py\n```\n{LONG}```")
    assert moved == {"long.py": "from c import *\n", "c.py": LONG}


async def test_one_bad_file_refuses_all(apply):
    for bad, message in [
        ("../c.py\n```\nc\n```", "outside the repository"),
        (".git/hooks/c.py\n```\nc\n```", "belongs to git"),
        (".env\n```\nA=c\n```", "secrets"),
        ("a.py/c.py\n```\nc\n```", "below it"),
        (
            "long.py\n```\ndef f1(x):\n    pass\n# ... rest of the code unchanged\n```",
            "long.py: .* stands in",
        ),
        ("long.py\n```\nx = 1\ndef f1(x):\n    pass\n```", "leaves out most"),
        ("DELETE c.py", "no file c.py"),
        ("c.py\n```\ndef cut(", "never closed"),
    ]:
        with pytest.raises(ToolError, match=message):
            await apply(f"b.py\n```\nb = 2\n```\n{bad}")


async def test_a_reply_that_changes_nothing_is_no_success(apply):
    with pytest.raises(ToolError, match="changes nothing"):
        await apply("a.py\n```\nx = 1\ny = 2\nz = 3\n\n```")


async def test_the_only_function_of_a_file_keeps_the_imports_that_it_needs(tmp_path):
    old = "import os\n\n\ndef here():\n    return os.sep\n"
    repository, commit = await committed(tmp_path, {"c.py": old})
    new = await apply_whole(
        repository, commit, "```\ndef here():\n    return os.curdir\n```", expected=["c.py"]
    )
    assert (await repository.read(new, ["c.py"]))["c.py"].decode() == old.replace("sep", "curdir")
