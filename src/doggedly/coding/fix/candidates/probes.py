"""More inputs like those in some tests, on which two versions of the code can be compared."""

import random
from collections.abc import Sequence
from typing import Any

from doggedly.coding.fix.candidates.seeds import Seed

_COUNT = 40
_EDGES = 20


def variations(seeds: Sequence[Seed]) -> list[str]:
    """Calls near the tests' own. The same tests give the same ones."""
    chance = random.Random(0)
    made: dict[str, None] = {}
    for index in range(_COUNT * 5 if seeds else 0):
        seed = seeds[index % len(seeds)]
        varied = list(seed.arguments)
        for _ in range(chance.randint(1, 3)):
            place = chance.randrange(len(varied))
            others = [
                each.arguments[place]
                for each in seeds
                if each.function == seed.function and place < len(each.arguments)
            ]
            varied[place] = _vary(varied[place], chance.choice(others), chance)
        if seed._replace(arguments=varied) not in seeds:
            made[_call(seed, varied)] = None
    return list(made)[:_COUNT]


def edges(seeds: Sequence[Seed]) -> list[str]:
    """Calls with one argument empty, zero or negative, which is where a task is most often silent."""
    made = [
        _call(seed, [*seed.arguments[:place], edge, *seed.arguments[place + 1 :]])
        for seed in seeds
        for place, value in enumerate(seed.arguments)
        for edge in _edges(value)
    ]
    return list(dict.fromkeys(made))[:_EDGES]


def _edges(value: Any) -> list[Any]:
    if isinstance(value, bool):
        return []
    if isinstance(value, int | float):
        return [type(value)(), -value or type(value)(-1)]
    if isinstance(value, str):
        return ["", f" {value} ", value.swapcase()]
    return [type(value)()] if isinstance(value, list | tuple | dict | set | bytes) else []


def _call(seed: Seed, arguments: list[Any]) -> str:
    names = [""] * (len(arguments) - len(seed.keywords)) + [f"{name}=" for name in seed.keywords]
    written = [name + _written(value) for name, value in zip(names, arguments, strict=True)]
    return f"{seed.function}({', '.join(written)})"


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
