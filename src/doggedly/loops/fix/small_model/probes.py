"""More inputs like those in some tests, on which two versions of the code can be compared."""

import ast
import random
from typing import Any

from doggedly.languages.syntax import parse_python
from doggedly.proof.new_code import from_code

_COUNT = 40
_MAX_CALL = 2000

# Prints a line for each call, and only what every right version would have in common.
_SCRIPT = """\
import contextlib, hashlib, importlib, io, signal, types

def plain(value):
    if isinstance(value, (int, float)):
        return format(value + 0.0, ".6g") if abs(value) < 1e6 or isinstance(value, float) else hex(value)
    if isinstance(value, (list, tuple, types.GeneratorType)):
        return [plain(each) for each in value]
    if isinstance(value, (set, dict)):
        return sorted(repr(plain(each)) for each in (value.items() if isinstance(value, dict) else value))
    return repr(value) if isinstance(value, (str, bytes, type(None))) else "an object"

def late(*_):
    raise SystemExit

signal.signal(signal.SIGPROF, late)
with contextlib.redirect_stdout(io.StringIO()):
    names = vars(importlib.import_module({module!r}))
for call in {calls!r}:
    signal.setitimer(signal.ITIMER_PROF, 0.3)
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            result = hashlib.sha256(ascii(plain(eval(call, names))).encode()).hexdigest()[:8]
    except BaseException:
        result = "raises"
    signal.setitimer(signal.ITIMER_PROF, 0)
    print("result", result)
"""


def calls(tests: str) -> list[str]:
    """Variations of the tests' calls that have literal arguments. The same tests give the same ones."""
    seeds = _literal_calls(tests)
    chance = random.Random(0)
    made: dict[str, None] = {}
    for index in range(_COUNT * 5 if seeds else 0):
        name, arguments = seeds[index % len(seeds)]
        varied = list(arguments)
        for _ in range(chance.randint(1, 3)):
            place = chance.randrange(len(varied))
            others = [given[place] for other, given in seeds if other == name and place < len(given)]
            varied[place] = _vary(varied[place], chance.choice(others), chance)
        if (name, varied) not in seeds:
            made[f"{name}({', '.join(map(_written, varied))})"] = None
    return list(made)[:_COUNT]


def script(module: str, probes: list[str]) -> str:
    return _SCRIPT.format(module=module, calls=probes)


def results(output: str) -> list[str]:
    return [line.removeprefix("result ") for line in output.splitlines() if line.startswith("result ")]


def _literal_calls(tests: str) -> list[tuple[str, list[Any]]]:
    names = from_code(tests)
    found = []
    for node in ast.walk(parse_python(tests) or ast.Pass()):
        if not isinstance(node, ast.Call) or not node.args or node.keywords:
            continue
        try:
            if (
                isinstance(node.func, ast.Name)
                and node.func.id in names
                and len(ast.unparse(node)) < _MAX_CALL
            ):
                found.append((node.func.id, [ast.literal_eval(argument) for argument in node.args]))
        except (ValueError, TypeError, RecursionError):
            continue
    return found


def _vary(value: Any, other: Any, chance: random.Random) -> Any:
    """Gently: outside what the task allows, such as below zero or empty, right versions may differ."""
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        changed = value + chance.choice([-2, -1, 1, 2, 3, chance.randint(1, abs(value) + 5)])
        return changed if changed > 0 or value < 0 else value + 1
    if isinstance(value, float):
        return round(value * chance.uniform(0.5, 2), 2)
    if isinstance(value, dict):
        return dict(
            _rearranged(list(value.items()), list(other.items()) if isinstance(other, dict) else [], chance)
        )
    if not isinstance(value, str | list | tuple):
        return value
    other = other if type(other) is type(value) else value
    if isinstance(value, str):
        gap = " " if " " in value and chance.random() < 0.7 else ""
        parts, more = (text.split(gap) if gap else list(text) for text in (value, other))
        return gap.join(_rearranged(parts, more, chance))
    items = list(value)
    if items and (isinstance(value, tuple) or chance.random() < 0.5):
        place = chance.randrange(len(items))
        items[place] = _vary(items[place], chance.choice(items), chance)
        return type(value)(items)
    return type(value)(_rearranged(items, list(other), chance))


def _rearranged(items: list[Any], more: list[Any], chance: random.Random) -> list[Any]:
    way = chance.randrange(4)
    place = chance.randrange(len(items) or 1)
    if way == 0 and len(items) > 1:
        return items[:place] + items[place + 1 :]
    if way == 1 and len(items) > 1:
        return chance.sample(items, len(items))
    if way == 2:
        return items + more
    return [*items[:place], *chance.sample(items + more, min(len(items + more), 1)), *items[place:]]


def _written(value: Any) -> str:
    """A set's own order differs from one process to the next."""
    return f"set({sorted(value, key=repr)!r})" if isinstance(value, set) else repr(value)
