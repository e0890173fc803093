"""What is worth mutating, and the mutants that all languages share. Each adds its own values and exceptions.

Code whose effect no sensible test checks is called arid, after Petrović et al., "Practical Mutation Testing
at Scale". It is told by the names that it uses.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import ClassVar, Literal, NamedTuple

from doggedly.base.text import one_line
from doggedly.ecosystems.common.language import Mutant
from doggedly.ecosystems.common.tree import NOTHING, Node, Text, dotted

BOUNDARIES = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
NEGATIONS = {"==": "!=", "!=": "==", "===": "!==", "!==": "==="}
ARITHMETIC = {"+": "-", "-": "+", "*": "+", "/": "*", "//": "*", "%": "*", "<<": ">>", ">>": "<<"}
UPDATES = {"+=": "-=", "-=": "+=", "*=": "+=", "/=": "*="}

UNALTERABLE = "doggedly cannot make a wrong value of this type"
"""What a mutant raises when it finds, at run time, that it has nothing to show."""
ALTERED = "DOGGEDLY_ALTERED"
"""The variable that names a file, in which such a mutant notes the first value and what it made of it."""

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

_LOGIC = {"&&": "||", "||": "&&"}
_SWAPS = BOUNDARIES | NEGATIONS | ARITHMETIC | UPDATES | _LOGIC
_CALLS = ("call_expression", "new_expression", "macro_invocation")
BLOCKS = ("block", "statement_block", "statement_list")
_BRANCHES = ("if_statement", "if_expression", "ternary_expression")
_LOOPS = ("while_statement", "do_statement", "while_expression", "loop_expression", "for_statement")
_WRAPPED = (
    "expression_statement",
    "await_expression",
    "try_expression",
    "expression_list",
    "literal_element",
)


# What is worth mutating, in any language.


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


class Mutator(ABC):
    """Finds the mutants of one file. Conditions and operators are written as in C, unless overridden."""

    numbers: ClassVar[Collection[str]]
    strings: ClassVar[Collection[str]]
    never: ClassVar[str] = "false"
    """A condition that is false, and that the compiler lets pass."""
    alters_twice: ClassVar[bool] = False
    """Whether a literal that gets a wrong value is also changed as a constant."""

    def __init__(self, root: Node) -> None:
        self.root = root

    @abstractmethod
    def values(self, node: Node) -> Iterator[Candidate]:
        """Wrong values for what this node returns or assigns."""

    @abstractmethod
    def can_drop(self, node: Node) -> bool:
        """Whether it is a statement with an effect, and the code would compile without it."""

    @abstractmethod
    def must_stay(self, literal: Node) -> bool:
        """Whether another literal in this place would only crash or fail to compile."""

    def is_arid(self, node: Node) -> bool:
        if node.type in _CALLS:
            return is_arid_call(dotted(node))
        if node.type == "expression_statement":
            return core(node) is not node and self.is_arid(core(node))
        if node.type in _BRANCHES and not node["alternative"]:
            body = statements_of(node["consequence"])
            return bool(body) and all(core(part).type in _CALLS and self.is_arid(core(part)) for part in body)
        assigned = node["value"] or (
            node["right"] if "assign" in node.type or "var" in node.type else NOTHING
        )
        target = node["name"] or node["left"] or node["key"] or node["pattern"] or node["field"]
        return bool(assigned) and not assigned["body"] and is_arid_name(dotted(core(target)))

    def can_swap(self, node: Node, operator: str) -> bool:
        if operator in ("+", "+="):
            return not any(part.type in self.strings for part in node.walk(lambda part: part.type in _CALLS))
        return True

    def dropped(self, statement: Node) -> str:
        """It stays in the text, so that no variable or import becomes unused."""
        return f"if {self.never} {{ {statement.text} }}"

    def candidates(self, passed_over: Callable[[Node], bool]) -> Iterator[Candidate]:
        altered: set[tuple[int, int]] = set()
        for node in self.root.walk(lambda node: passed_over(node) or self.is_arid(node)):
            for value in self.values(node):
                altered.add((value.start, value.end))
                yield value
            yield from self.conditions(node)
            yield from self.operators(node)
            text = _text_ended_by(node) if node.type in self.strings else node
            is_repeat = (text.start, text.end) in altered and not (self.alters_twice and text is node)
            if not is_repeat and (new := self.constant(node)):
                yield Candidate(node.start, node.end, new, "constant", told(node.text, new))
            if self.can_drop(node) and not self.only_costs_time(node):
                without = f"without {quoted(node.text.rstrip(';'))}"
                yield Candidate(node.start, node.end, self.dropped(node), "statement", without)

    def constant(self, node: Node) -> str | None:
        new = None
        if node.type in ("true", "false"):
            new = "false" if node.type == "true" else "true"
        elif node.type in self.numbers:
            new = _next_number(node.text)
        elif node.type in self.strings:
            end = len(node.text.rstrip("#")) - 1
            new = f"{node.text[:end]}X{node.text[end:]}"
        return new if new and not self.must_stay(node) else None

    def conditions(self, node: Node) -> Iterator[Candidate]:
        test = node["condition"].bare
        if not test or test.type in (
            "let_condition",
            "let_chain",
            "empty_statement",
            "true",
            "boolean_literal",
        ):
            return
        versions = {"always false": f"({test.text}) && {self.never}"}
        if node.type in _BRANCHES or node.type == "match_pattern":
            if is_cache(test.text):
                return
            versions = {"negated": f"!({test.text})", **versions}
            if node["alternative"]:
                versions["always true"] = f"({test.text}) || !{self.never}"
        for how, new in versions.items():
            yield Candidate(test.start, test.end, new, "condition", f"{quoted(test.text)} {how}")

    def operators(self, node: Node) -> Iterator[Candidate]:
        operator = node["operator"]
        old = operator.text
        if not node["left"] or old not in _SWAPS or not self.can_swap(node, old):
            return
        user = next(
            (above for above in node.ancestors() if above.type != "parenthesized_expression"), NOTHING
        )
        if user["condition"].bare is node:
            if old in NEGATIONS or (old in BOUNDARIES and _clamps(user, node)):
                return
        elif old in UPDATES and _steers_loop(node):
            return
        yield Candidate(operator.start, operator.end, _SWAPS[old], "operator", replaced(old, _SWAPS[old]))

    def only_costs_time(self, statement: Node) -> bool:
        action = core(statement)
        if action.type in _CALLS:
            return is_housekeeping(dotted(action)) or is_cache(dotted(action))
        return is_cache(action["left"].text) or _steers_loop(action)


def core(node: Node) -> Node:
    """The call or assignment that a statement consists of."""
    while node.type in _WRAPPED and len(node.parts) == 1:
        node = node.first
    return node


def statements_of(block: Node) -> list[Node]:
    while block.type in BLOCKS and block.first.type == "statement_list":
        block = block.first
    return block.parts if block.type in BLOCKS else [block]


def wrong_value(node: Node, text: str, shown: str = "") -> Candidate:
    """`shown` is the new value, if it is known before the mutant runs."""
    description = replaced(node.text, shown) if shown else f"a wrong value for {quoted(node.text)}"
    return Candidate(node.start, node.end, text, "value", description)


def _text_ended_by(literal: Node) -> Node:
    """An X at the end of `"s"` is the same mutant as one at the end of `a + "s"` or `format!("s")`."""
    user, call = literal.parent, literal.parent.parent
    if user[{"+": "right", "%": "left"}.get(user["operator"].text, "")] is literal:
        return user
    templates = (f"fmt.Sprintf({literal.text}", f"format!({literal.text}", f"{literal.text}.format(")
    return call if user.first is literal and call.text.startswith(templates) else literal


def _next_number(literal: str) -> str | None:
    whole, dot, fraction = literal.replace("_", "").partition(".")
    plain = whole.isdecimal() and len(whole) < 10 and (whole == "0" or whole[0] != "0")
    return f"{int(whole) + 1}{dot}{fraction}" if plain else None


def _clamps(branch: Node, comparison: Node) -> bool:
    """In `if x > top { x = top }` it makes no difference which way the boundary goes."""
    sides = {comparison["left"].text, comparison["right"].text}
    body = [core(statement) for statement in statements_of(branch["consequence"])]
    results = [part["right"] or (part.first if "return" in part.type else part) for part in body]
    return len(results) == 1 and results[0].text in sides


def _steers_loop(assignment: Node) -> bool:
    """Without it the loop would never end, and a time-out shows nothing."""
    target = (assignment["left"] or assignment["argument"] or assignment.first).text
    for loop in assignment.ancestors():
        if loop.type in _LOOPS and not loop.child("range_clause"):
            header = [part for part in loop.parts if part.field != "body"]
            if not header or any(part.text == target for top in header for part in top.walk()):
                return True
    return False
