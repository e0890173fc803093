"""The mutants that JavaScript, Go and Rust have in common. Each adds its own values and exceptions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from typing import ClassVar

from doggedly.languages import mutation
from doggedly.languages.mutation import Candidate, quoted, replaced
from doggedly.languages.tree import NOTHING, Node, dotted

_LOGIC = {"&&": "||", "||": "&&"}
_SWAPS = mutation.BOUNDARIES | mutation.NEGATIONS | mutation.ARITHMETIC | mutation.UPDATES | _LOGIC
_CALLS = ("call_expression", "new_expression", "macro_invocation")
_BLOCKS = ("block", "statement_block", "statement_list")
_BRANCHES = ("if_statement", "if_expression", "ternary_expression")
_LOOPS = ("while_statement", "do_statement", "while_expression", "loop_expression", "for_statement")
_WRAPPED = (
    "expression_statement",
    "await_expression",
    "try_expression",
    "expression_list",
    "literal_element",
)


class Mutator(ABC):
    numbers: ClassVar[Collection[str]]
    strings: ClassVar[Collection[str]]
    never: ClassVar[str] = "false"
    """A condition that is false, and that the compiler lets pass."""

    def __init__(self, root: Node) -> None:
        self.root = root

    @abstractmethod
    def values(self, node: Node) -> Iterator[Candidate]:
        """Wrong values for what this node returns or assigns."""

    @abstractmethod
    def can_drop(self, node: Node) -> bool:
        """Whether it is a statement with an effect, and the code would compile without it."""

    @abstractmethod
    def is_fixed(self, literal: Node) -> bool:
        """Whether another literal in this place would only crash or fail to compile."""

    def is_arid(self, node: Node) -> bool:
        if node.type in _CALLS:
            return mutation.is_arid_call(dotted(node))
        if node.type == "expression_statement":
            return self.is_arid(core(node))
        if node.type in _BRANCHES and not node["alternative"]:
            body = statements_of(node["consequence"])
            return bool(body) and all(core(part).type in _CALLS and self.is_arid(core(part)) for part in body)
        assigned = node["value"] or (
            node["right"] if "assign" in node.type or "var" in node.type else NOTHING
        )
        target = node["name"] or node["left"] or node["key"] or node["pattern"] or node["field"]
        return bool(assigned) and not assigned["body"] and mutation.is_arid_name(dotted(core(target)))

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
            yield from self._conditions(node)
            yield from self._operators(node)
            if (node.start, node.end) not in altered and (new := self.constant(node)):
                yield Candidate(node.start, node.end, new, "constant", mutation.told(node.text, new))
            if self.can_drop(node) and not self._only_costs_time(node):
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
        return new if new and not self.is_fixed(node) else None

    def _conditions(self, node: Node) -> Iterator[Candidate]:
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
            if mutation.is_cache(test.text):
                return
            versions = {"negated": f"!({test.text})", **versions}
            if node["alternative"]:
                versions["always true"] = f"({test.text}) || !{self.never}"
        for how, new in versions.items():
            yield Candidate(test.start, test.end, new, "condition", f"{quoted(test.text)} {how}")

    def _operators(self, node: Node) -> Iterator[Candidate]:
        operator = node["operator"]
        old = operator.text
        if not node["left"] or old not in _SWAPS or not self.can_swap(node, old):
            return
        user = next(
            (above for above in node.ancestors() if above.type != "parenthesized_expression"), NOTHING
        )
        if user["condition"].bare is node:
            if old in mutation.NEGATIONS or (old in mutation.BOUNDARIES and _clamps(user, node)):
                return
        elif old in mutation.UPDATES and _steers_loop(node):
            return
        yield Candidate(operator.start, operator.end, _SWAPS[old], "operator", replaced(old, _SWAPS[old]))

    def _only_costs_time(self, statement: Node) -> bool:
        action = core(statement)
        if action.type in _CALLS:
            return mutation.is_housekeeping(dotted(action)) or mutation.is_cache(dotted(action))
        return mutation.is_cache(action["left"].text) or _steers_loop(action)


def core(node: Node) -> Node:
    """The call or assignment that a statement consists of."""
    while node.type in _WRAPPED and len(node.parts) == 1:
        node = node.first
    return node


def statements_of(block: Node) -> list[Node]:
    while block.type in _BLOCKS and block.first.type == "statement_list":
        block = block.first
    return block.parts if block.type in _BLOCKS else [block]


def wrong_value(node: Node, text: str, what: str = "return value") -> Candidate:
    return Candidate(node.start, node.end, text, "value", f"a wrong {what}")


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
