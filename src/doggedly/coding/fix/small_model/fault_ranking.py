"""Where a bug is likeliest to be, judged with no model from the failure and from what the tests ran."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from doggedly.coding.fix.small_model import failures, functions
from doggedly.coding.fix.small_model.functions import Function
from doggedly.coding.fix.small_model.spectrum import Spectrum

_NAMED = re.compile(r"""(?<!['"\w])(?:test_)?(\w+)""")
_RAISED = 6
# So the place of a crash is worth half as much as a line that only the failing tests run.
_POINTS_IN_SPECTRUM = 16
_CONSTANT_SHARE = 0.7
_DESCRIBERS = {"__repr__": r"repr\b|!r", "__str__": r"\bstr\(|_str\b"}


def from_text(files: Mapping[str, str], failure: str, clues: str) -> list[Function]:
    """The functions that a failure points to, the likeliest first. `clues` are the task and the tests."""
    found = [each for each in functions.defined_in(files) if not each.is_constant]
    return _best_first(found, _points(found, failure, clues))


def from_spectrum(files: Mapping[str, str], failure: str, clues: str, spectrum: Spectrum) -> list[Function]:
    """Also constants. What the failing tests did not run comes last."""
    found = functions.defined_in(files)
    callables = [each for each in found if not each.is_constant]
    constants = [each for each in found if each.is_constant]
    last = next((each for each in reversed(failures.frames(failure)) if each.path in files), None)
    scores = []
    for function, points in zip(callables, _points(callables, failure, clues), strict=True):
        ran = max(_line_scores(function, spectrum).values(), default=0)
        # The test runner calls these to describe a failure, so they run in failing tests alone.
        tested = _DESCRIBERS.get(function.name)
        if tested and function.name not in failure and not re.search(tested, clues):
            ran /= 4
        # Code that raises on purpose is often right to, about a value that went wrong before.
        if last and function.holds(last.path, last.line) and re.match(r"(raise|assert)\b", last.code):
            points -= _RAISED
        idle = not ran and function.path in spectrum
        scores.append((ran + points / _POINTS_IN_SPECTRUM) / (100 if idle else 1))
    return _best_first(callables + constants, scores + _of_constants(constants, callables, spectrum))


def _best_first(found: Sequence[Function], scores: Sequence[float]) -> list[Function]:
    ranked = sorted(zip(found, scores, strict=True), key=lambda pair: -pair[1])
    return [function for function, score in ranked if score]


def _points(found: Sequence[Function], failure: str, clues: str) -> list[float]:
    paths = {function.path for function in found}
    frames = [frame for frame in failures.frames(failure) if frame.path in paths]
    in_failure, in_clues = (set(_NAMED.findall(text)) for text in (failure, clues))

    def direct(function: Function) -> float:
        inside = [function.holds(frame.path, frame.line) for frame in frames]
        named = function.owner if function.name.startswith("__") and function.owner else function.name
        return _RAISED * any(inside[-1:]) + 2 * any(inside) + 2 * (named in in_failure) + (named in in_clues)

    own = [direct(function) for function in found]
    from_callers: defaultdict[str, float] = defaultdict(float)
    for function, points in zip(found, own, strict=True):
        for word in re.findall(r"\w+", function.shown.partition("\n")[2]) if points else ():
            from_callers[word] = max(from_callers[word], min(points, 3) / 2)
    return [
        max(points, from_callers[function.name]) + 4 * (function.path in clues)
        for function, points in zip(found, own, strict=True)
    ]


def _line_scores(function: Function, spectrum: Spectrum) -> dict[int, float]:
    lines = spectrum.get(function.path, {})
    return {line: lines[line] for line in function.body_lines if line in lines}


def _of_constants(
    constants: Sequence[Function], callables: Sequence[Function], spectrum: Spectrum
) -> list[float]:
    """An assignment runs on import, for all tests alike. So it is judged by the lines that read its name."""
    read: defaultdict[tuple[str, str], float] = defaultdict(float)
    for function in callables:
        lines = _line_scores(function, spectrum)
        for node in ast.walk(function.node) if lines else ():
            if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
                name = node.id if isinstance(node, ast.Name) else node.attr
                for key in ((function.path, name), ("", name)):
                    read[key] = max(read[key], lines.get(node.lineno, 0))
    # A name that several files assign is followed only within each of them.
    times = Counter(each.name for each in constants)
    return [
        _CONSTANT_SHARE * read[each.path if times[each.name] > 1 else "", each.name] for each in constants
    ]
