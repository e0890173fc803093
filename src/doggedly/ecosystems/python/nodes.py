"""Small questions about Python's syntax trees, in the form that `parser.py` gives them."""

import codecs
import re
from collections.abc import Iterator
from typing import NamedTuple

from doggedly.ecosystems.common.tree import NOTHING, Node, dotted
from doggedly.ecosystems.common.tree_inspector import KEYWORDS
from doggedly.ecosystems.python.parser import number

FUNCTION = "function_definition"
CLASS = "class_definition"
IMPORTS = ("import_statement", "import_from_statement")
CONSTANTS = ("string", "integer", "float", "true", "false", "none", "ellipsis")

_ASSIGNMENTS = ("assignment", "augmented_assignment")
_ESCAPE = re.compile(r"""\\(?:[\n\\'"abfnrtv]|[0-3]?[0-7]{1,2}|x\w\w|([uU][0-9a-fA-F]{4,8}|N\{[\w -]+\}))""")


class Alias(NamedTuple):
    name: str
    asname: str
    line: int


def last_name(node: Node) -> str:
    return dotted(node).rpartition(".")[2]


def full_name(definition: Node) -> str:
    owners = [above["name"].text for above in definition.ancestors() if above.type in (CLASS, FUNCTION)]
    return ".".join([*reversed(owners), definition["name"].text])


def decorators(definition: Node) -> list[str]:
    return [last_name(part.first) for part in definition.children if part.type == "decorator"]


def positional(call: Node) -> list[Node]:
    """Return the arguments of a call, or the bases of a class, that have no keyword."""
    return [part for part in (call["arguments"] or call["superclasses"]).parts if part.type not in KEYWORDS]


def bases(owner: Node) -> list[Node]:
    return [base["value"] if base.type == "subscript" else base for base in positional(owner)]


def user_of(node: Node) -> Node:
    """Return its parent, which for an argument is the call."""
    return node.parent.parent if node.parent.type == "argument_list" else node.parent


def targets(statement: Node) -> list[Node]:
    return statement.all("left") if statement.type in _ASSIGNMENTS else []


def value_of(node: Node) -> Node:
    """Return what a statement assigns, returns or evaluates."""
    if node.type in _ASSIGNMENTS:
        return node["right"]
    return node.first if node.type in ("return_statement", "expression_statement") else NOTHING


def is_stored(node: Node) -> bool:
    while node.parent.type in ("tuple", "list", "list_splat"):
        node = node.parent
    binds = node.parent.type in (*_ASSIGNMENTS, "for_statement", "for_in_clause", "named_expression")
    return node.field == "alias" or (binds and node.field == "left")


def variables(node: Node) -> set[str]:
    return {part.text for part in node.find("identifier")}


def aliases(statement: Node) -> Iterator[Alias]:
    for part in statement.parts if statement.type in IMPORTS else ():
        if part.field != "module_name":
            yield Alias("".join((part["name"] or part).text.split()), part["alias"].text, part.line)


def origin(statement: Node) -> str:
    """Return the module after `from`, with its leading dots."""
    return "".join((statement["module_name"] or statement.child("__future__")).text.split())


def texts(string: Node) -> list[str]:
    """Return what a string says before, between and after its interpolations."""
    found: list[list[str]] = [[]]
    prefix = ""
    for piece in string.children:
        if piece.type == "string_start":
            prefix = piece.text.lower()
        elif piece.type == "interpolation":
            found.append([])
        else:  # the grammar gives a raw string's last backslashes to its end
            end = -len(prefix.lstrip("rbuft")) if piece.type == "string_end" else None
            found[-1].append(_unescaped(piece.text[:end].replace("\r\n", "\n"), prefix))
    return ["".join(parts) for parts in found]


def _unescaped(text: str, prefix: str) -> str:
    def character(escape: re.Match[str]) -> str:
        is_plain = escape[1] and "b" in prefix
        return escape[0] if is_plain else codecs.decode(escape[0].encode(), "unicode_escape", "replace")

    if "f" in prefix or "t" in prefix:
        text = text.replace("{{", "{").replace("}}", "}")
    return text if "r" in prefix else _ESCAPE.sub(character, text)


def kind_of(string: Node) -> str:
    """Return the prefix of strings that can be joined to this one: "b", "t" or none."""
    return string.first.text.lower().strip("ruf'\"")


def constant(node: Node) -> object:
    """Return the value of a literal. It is None for anything else, and text for bytes."""
    if node.type in ("integer", "float"):
        return number(node)
    return (
        texts(node)[0]
        if node.type == "string"
        else {"true": True, "false": False, "ellipsis": ...}.get(node.type)
    )


def is_docstring(node: Node) -> bool:
    return node.type == "expression_statement" and node.first.type == "string" and not kind_of(node.first)


def subject(test: Node) -> str:
    """Return the name that a condition is about."""
    return dotted(test.first if test.type == "comparison_operator" else test)


def is_main_guard(node: Node) -> bool:
    return node.type == "if_statement" and subject(node["condition"]) == "__name__"


def code_of(function: Node) -> list[Node]:
    return [statement for statement in function["body"].parts if not is_docstring(statement)]


def is_idle(statement: Node) -> bool:
    return statement.type == "pass_statement" or (
        statement.type == "expression_statement" and statement.first.type in CONSTANTS
    )


def is_unfinished(statement: Node) -> bool:
    return statement.type == "raise_statement" and last_name(statement.first) == "NotImplementedError"


def is_declaration(function: Node) -> bool:
    """Whether it is an overload, or an empty method that is abstract or belongs to a protocol."""
    marks = decorators(function)
    in_protocol = "Protocol" in map(last_name, bases(function.parent.parent))
    abstract = in_protocol or any(mark.startswith("abstract") for mark in marks)
    return "overload" in marks or (
        abstract and all(is_idle(part) or is_unfinished(part) for part in code_of(function))
    )


def is_inert(node: Node) -> bool:
    """Whether it is documentation, an import or a type: nothing that decides what the program does."""
    match node.type:
        case "if_statement":
            return last_name(node["condition"]) == "TYPE_CHECKING" and not node["else"]
        case "function_definition":
            return is_declaration(node)
        case "assignment" | "augmented_assignment":
            is_type = last_name(node["right"]) in ("TypeVar", "ParamSpec", "TypeVarTuple", "NewType")
            declares = not node["right"] or last_name(node["type"]) == "TypeAlias"
            return is_type or declares or dotted(node["left"]) == "__all__"
        case "import_statement" | "import_from_statement" | "type_alias_statement":
            return True
    return node.field in ("type", "return_type", "type_parameters") or is_docstring(node)
