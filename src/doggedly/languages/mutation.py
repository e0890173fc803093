"""What is worth mutating, in any language.

Code whose effect no sensible test checks is called arid, after Petrović et al., "Practical Mutation Testing
at Scale". It is told by the names that it uses.
"""

import re
from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

from doggedly.core.text import one_line
from doggedly.languages.base import Mutant
from doggedly.languages.text import Text

BOUNDARIES = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
NEGATIONS = {"==": "!=", "!=": "==", "===": "!==", "!==": "==="}
ARITHMETIC = {"+": "-", "-": "+", "*": "+", "/": "*", "//": "*", "%": "*", "<<": ">>", ">>": "<<"}
UPDATES = {"+=": "-=", "-=": "+=", "*=": "+=", "/=": "*="}

UNALTERABLE = "doggedly cannot make a wrong value of this type"
"""What a mutant raises when it finds, at run time, that it has nothing to show."""

_LOGGERS = {"log", "logger", "logging", "slog", "klog", "glog", "console", "warnings", "tracing", "metrics"}
_ARID_CALL = re.compile(
    r"warn(?:ing)?(?:_\w+)?|debug[fw]?|trace[f]?|logf?|log_\w+|deprecat\w+|emit_warning|sleep|gosched"
    r"|(?:debug_)?assert\w*|invariant|with_capacity|reserve(?:_exact)?|shrink_to_fit|grow|lru_cache"
    r"|set_?(?:read_|write_)?deadline|settimeout|print_exc|capture_stack_trace"
)
_HOUSEKEEPING = {"close", "flush", "lock", "unlock", "r_lock", "r_unlock", "drop", "done", "cancel", "unref"}
_ARID_NAME = re.compile(
    r"(?:\w+_)?(?:version|timeout|capacity|(?:cache|buf|buffer|chunk|pool)_?size|logger)(?:_m?s|_seconds)?"
    r"|stacklevel|maxsize|help|description|epilog|metavar|encoding|display_name"
)
_MAX_SPAN = 8


class Candidate(NamedTuple):
    start: int
    end: int
    text: str
    kind: Literal["value", "condition", "operator", "constant", "statement"]
    description: str


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower().strip("_#")


def is_arid_call(callee: str) -> bool:
    """Logging, assertions, waiting and hints of size. `callee` is dotted, as in `self.log.info`."""
    *owners, name = map(_words, callee.split("."))
    if name == "log" and owners[-1:] in (["math"], ["np"], ["numpy"], ["torch"], ["cmath"]):
        return False
    logs = any(owner in _LOGGERS or owner.endswith("_logger") for owner in owners)
    return logs or owners[:1] == ["assert"] or bool(_ARID_CALL.fullmatch(name))


def is_housekeeping(callee: str) -> bool:
    """Leaving such a call out leaks or hangs, and changes no result."""
    return _words(callee.rpartition(".")[2]) in _HOUSEKEEPING


def is_arid_name(name: str) -> bool:
    """Of a variable, field or keyword whose value is for people or for tuning."""
    return bool(_ARID_NAME.fullmatch(_words(name.rpartition(".")[2])))


def is_cache(code: str) -> bool:
    """Code gives the same results without its cache."""
    return "cache" in code.lower() or "memo" in code.lower().replace("memory", "")


def quoted(code: str) -> str:
    return f"`{one_line(code, 60)}`"


def replaced(old: str, new: str) -> str:
    return f"{quoted(old)} as {quoted(new)}"


def told(old: str, new: str) -> str:
    """How a constant was changed."""
    return f"{quoted(old)} with an X added" if new.count("X") > old.count("X") else replaced(old, new)


def on_lines(text: Text, lines: Collection[int], candidates: Iterable[Candidate]) -> list[Mutant]:
    """Those that start on one of the lines, or alter a short expression that runs over one."""
    found: dict[tuple[int, int, str], Mutant] = {}
    for start, end, new, kind, description in candidates:
        first, last = text.line_at(start), text.line_at(end)
        span = range(first, last + 1) if last - first < _MAX_SPAN and kind != "statement" else [first]
        if line := next((line for line in span if line in lines), None):
            mutant = Mutant(line=line, start=start, end=end, text=new, kind=kind, description=description)
            found.setdefault((start, end, new), mutant)
    return sorted(found.values(), key=lambda mutant: (mutant.line, mutant.start))
