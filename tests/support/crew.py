"""A scripted squad for ModelServer that reads before it edits and runs the tests before it finishes.

It keeps no state, so a kill cannot confuse it. It shows the harness at work, never a model's quality.
"""

import json
import re
from collections import namedtuple

from tests.support.servers import Say, calls
from tests.support.squad import APPROVE, code

TEST = "python3 -m unittest discover -s tests -t ."
FILES = {
    "calc.py": "def add(a, b):\n    return a + b\n",
    "tests/__init__.py": "",
    "tests/test_calc.py": (
        "import unittest\n\nfrom calc import add\n\n\nclass Add(unittest.TestCase):\n"
        "    def test_add(self):\n        self.assertEqual(add(1, 2), 3)\n"
    ),
}

Turn = namedtuple("Turn", "role task rework step")


def turn(seen):
    """Which call of a run this is, whatever the details of its prompt."""
    name = re.search(r"# The task\s+Add (\w+)\(x\)", seen.text)
    return Turn(
        role=re.search(r"You are the (\w+)", seen.system)[1],
        task=name and name[1],
        rework="other work came first" in seen.text,
        step=sum(message.role == "assistant" for message in seen.messages),
    )


def crew(*tasks, in_calc=()):
    """The tasks of `in_calc` all add to the end of calc.py, so they conflict."""

    def reply(seen):
        role, name, rework, step = turn(seen)
        if role in ("planner", "reviewer"):
            return Say(json.dumps({"tasks": list(tasks)} if role == "planner" else APPROVE))
        if role == "tester":
            first = "tests/test_calc.py"
            path, content = f"tests/test_{name}.py", _test(name, "calc" if name in in_calc else name)
        elif name in in_calc:
            first = path = "calc.py"
            functions = [code(each)[f"{each}.py"] for each in (in_calc if rework else [name])]
            content = "\n\n".join([FILES["calc.py"], *functions])
        else:
            first, path = f"tests/test_{name}.py", f"{name}.py"
            content = code(name)[path]
        steps = [
            ("read_file", {"path": first}),
            ("write_file", {"path": path, "content": content}),
            ("run", {"command": TEST}),
            ("finish", {"summary": "Done."}),
        ]
        return calls(steps[step])

    return reply


def _test(name, module):
    return (
        f"import unittest\n\n\nclass Case(unittest.TestCase):\n    def test_{name}(self):\n"
        f"        from {module} import {name}\n\n        self.assertEqual({name}(7), {7 * len(name)})\n"
    )
