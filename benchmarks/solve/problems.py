"""HumanEval's problems, and scoring by their hidden tests. Only `prompt` may reach a model."""

import json
import random
import sys
import tempfile
from pathlib import Path

from doggedly import DoggedlyError
from doggedly.base.encoding import read_file
from doggedly.base.settings import Settings
from doggedly.sandbox import open_sandbox

_KEYS = ("task_id", "prompt", "entry_point", "test")


def load(path, half):
    """One half is for choosing the method, and the other is reported."""
    try:
        rows = [json.loads(line) for line in read_file(str(path)).split("\n") if line.strip()]
        problems = [{key: row[key] for key in _KEYS} for row in rows]
    except (ValueError, KeyError, TypeError):
        problems = []
    if not problems:
        raise DoggedlyError(f"{path} is not HumanEval's JSONL. Each line needs {', '.join(_KEYS)}.")
    random.Random(0).shuffle(problems)
    middle = (len(problems) + 1) // 2
    return {"reported": problems[:middle], "development": problems[middle:], "both": problems}[half]


def named(path, ids):
    found = {problem["task_id"]: problem for problem in load(path, "both")}
    if not ids or not found.keys() >= set(ids):
        raise DoggedlyError(f"--like needs a file of results whose problems are all in {path}.")
    return [found[name] for name in ids]


async def run_python(files, main, timeout=20):
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text, encoding="utf-8")
        python = Path(sys.executable).resolve()
        return await open_sandbox(Settings()).run(
            f"{python} -S {main}", Path(folder), {"readable": [sys.base_prefix]}, timeout=timeout
        )


async def is_right(problem, code):
    """As HumanEval scores a completion: the prompt, then the code, then the hidden tests."""
    entry = problem["entry_point"]
    program = (
        f"__name__ = 'solution'\n{problem['prompt']}\n\nexec({code!r})\n\n{problem['test']}\n\n"
        f"check({entry})\nprint('every check has passed')"
    )
    done = await run_python({"hidden.py": program}, "hidden.py")
    return done.exit_code == 0 and done.output.rstrip().endswith("every check has passed")
