"""The project that the examples are about, and a scripted model that knows its way around it.

The model keeps no state. It shows that an example works, never a model's quality.
"""

import re
import shutil

from tests.manual.pages import ROOT
from tests.support import research
from tests.support.repos import commit_files, git, make_repo, write_files
from tests.support.servers import calls

FACT = "VACUUM FULL takes an ACCESS EXCLUSIVE lock on the table."
_TOTALS = "def total(prices):\n    return {}\n"
_COMMITTED = {
    "totals.py": _TOTALS.format("sum(prices)"),
    "run-tests.sh": 'python -m pytest --junitxml="$2"\n',
    "tests/test_cart.py": (
        "from totals import total\n\n\ndef test_empty():\n    assert total([]) == 0\n\n\n"
        "def test_rounding():\n    assert total([0.1, 0.2]) == 0.3\n"
    ),
}
_TRACKER = '''
import sys
from mcp.server import MCPServer

server = MCPServer("tracker")

@server.tool(name="remote_issues" if sys.argv[1:] else "issues")
def issues() -> str:
    """List the open issues."""
    return "None."

server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1])) if sys.argv[1:] else server.run()
'''
_AT_HAND = {
    "manuals/vacuum.md": f"# VACUUM\n\n{FACT}\n",
    "docs/vacuum.md": f"# VACUUM\n\n{FACT}\n",
    "contracts/2023.txt": "The tariff is 5 euros.\n",
    "question.txt": "What lock does VACUUM FULL take?\n",
    "task.md": "Write count(items) for a shopping cart.\n",
    "test_cart.py": "from cart import count\n\n\ndef test_count():\n    assert count(['a', 'b']) == 2\n",
    "tracker.py": _TRACKER,
}
_ORDERS = {"bo": 1001, "ana": 1002, "chloe": 1003}
# Words of a goal, and the files with which the tester and the coder meet it. The last is for any other goal.
_JOBS = {
    "slug(": {
        "tester": {
            "test_solution.py": (
                "from solution import slug\n\n\ndef test_slug():\n    assert slug('A b') == 'a-b'\n"
            )
        },
        "coder": {
            "solution.py": (
                "import re\n\n\ndef slug(title):\n"
                "    return '-'.join(re.findall('[a-z0-9]+', title.lower()))\n"
            )
        },
    },
    "shopping cart": {"coder": {"cart.py": "def count(items):\n    return len(items)\n"}},
    "Fix rounding": {"coder": {"totals.py": _TOTALS.format("round(sum(prices), 2)")}},
    "": {
        "tester": {
            "tests/test_login.py": (
                "from login import allowed\n\n\ndef test_limit():\n    assert allowed(5) and not allowed(6)\n"
            )
        },
        "coder": {"login.py": "def allowed(tries):\n    return tries < 6\n"},
    },
}


def furnish(home):
    """Returns the reader's current folder: a repository, beside the other files that examples name."""
    shop = make_repo(home / "shop", _COMMITTED)
    git(shop, "branch", "dev")
    git(shop, "switch", "--create", "my-branch")
    commit_files(shop, {"NOTES.md": "Prices are in euros.\n"})
    git(shop, "switch", "-")
    commit_files(shop, {"CHANGES.md": "Nothing yet.\n"})
    write_files(shop, _AT_HAND)
    leave = shutil.ignore_patterns("*.db", "*-triaged.*", "*-rehearsed.*", "*.examples.jsonl", "__pycache__")
    shutil.copytree(ROOT / "examples", shop / "examples", ignore=leave)
    (home / "code").mkdir()
    (home / "code/shop").symlink_to(shop)
    return shop


def reply(seen):
    if seen.schema:
        return _structured(seen, seen.schema["properties"])
    for role, field in (("planner", "tasks"), ("reviewer", "verdict")):
        if f"You are the {role}" in seen.system:
            return _structured(seen, [field])
    if seen.tools and "write_file" not in seen.tools:
        return _with_tools(seen)
    words = next(words for words in _JOBS if words in seen.text)
    if not (words or seen.tools):
        return "Copper Pot: cook it well."
    files = _JOBS[words]["tester" if "You are the tester" in seen.text else "coder"]
    if not seen.tools:
        return "\n".join(f"{path}\n```python\n{text}```" for path, text in files.items())
    writes = [("write_file", {"path": path, "content": text}) for path, text in files.items()]
    return calls(*writes, ("finish", {"summary": "Done."}))


def _structured(seen, fields):
    if "tasks" in fields:
        task = {"id": "limit", "description": "Add allowed(tries).", "kind": "behaviour"}
        return {"tasks": [task | {"files": ["login.py"], "depends_on": []}]}
    if "verdict" in fields:
        return {"verdict": "approve", "notes": ""}
    if "route" in fields:
        return {"route": "refund" if "money back" in seen.last.partition("Ticket:")[2] else "delivery"}
    if "steps" in fields:
        tools = [tool for tool in ("search_docs", "web_search") if f"- {tool}:" in seen.system]
        return research.plan(*(research.step(tool, "VACUUM FULL", tool=tool) for tool in tools))
    if "findings" in fields:
        return research.findings(FACT)
    return {"answer": {"text": FACT, "claims": [1]}}


def _with_tools(seen):
    """One call for each question, which must work."""
    if seen.messages[-1].role == "tool":
        assert not seen.last.startswith("Error"), seen.last
        return "That is done."
    if "issue_refund" in seen.tools and "money back" in seen.last:
        return calls(("issue_refund", {"order_id": 1001, "amount": 5}))
    if "find_order" not in seen.tools:
        return calls((seen.tools[0], {"query": "guarantee"} if seen.tools[0] == "search_docs" else {}))
    sender = re.search(r"Sender: (\w+)@", seen.text)
    order = _ORDERS.get(sender[1]) if sender else 1002
    return calls(("find_order", {"order_id": order})) if order else "Which order is it?"
