"""Parse the Python of any version into a tree in which the same code always has the same form.

The grammar is tree-sitter's. It refuses a little that Python accepts and accepts much that Python refuses, so
the source is respelled for it, and its tree is checked. The tree then differs from the grammar's as follows.

- Parentheses are gone, and every tuple is a `tuple`. A chain of `and`, `or` or `=` is one node.
- An assignment is itself a statement. Decorators are children of their definition, which starts after them.
- Each clause is a `block` in the field `handlers`, `else` or `finally`. An `elif` is an `if` in an `else`.
- An `identifier` is a variable. Other names are a `parameter` or a `label`.
- Adjacent strings are one `string`, or one `f_string` if any of them is an f-string or a t-string.
"""

import re
from dataclasses import replace
from functools import lru_cache

from doggedly.ecosystems.common.tree import (
    KEPT_TREES,
    MAX_SOURCE,
    NOTHING,
    Node,
    Text,
    Tree,
    edited,
    parse_as,
)

GRAMMAR = "tree_sitter_python:language"

# The grammar would find Python 2's statements here, and a type alias in `type(mock).size = 1`.
_NO_KEYWORD = re.compile(r"\b(?:print|exec|type(?=[ \t]*[(\[]))\b")
_LEXEME = re.compile(
    r"""\#[^\n]* | ('''|\"\"\")(?:\\.?|(?!\1).)*+\1? | (['"])(?:\\.?|(?!\2)[^\n])*+\2?
    | \b(?:def|class|type)[ \t]+\w+[ \t]*\[ | \\\r?\n | [][(){}=\n]""",
    re.VERBOSE | re.DOTALL,
)
_LINE_END = re.compile(r"(?:[ \t\f]|\\\r?\n)*+(?:#|\r?\n)")
_NESTING = {"(": 1, "[": 1, "{": 1, "string_start": 1, ")": -1, "]": -1, "}": -1, "string_end": -1}
_CLAUSES = ("elif_clause", "else_clause", "except_clause", "finally_clause")
_PARAMETERS = ("parameters", "lambda_parameters", "typed_parameter", "default_parameter")
# The field of the items, where the grammar gives a tuple without parentheses no node.
_BARE_TUPLES = {
    "expression_statement": None,
    "case_clause": None,
    "subscript": "subscript",
    "except_clause": "value",
    "match_statement": "subject",
}
_MAX_BRANCHES = 1000
_MAX_FAULTS = 20
_STATEMENT = re.compile(r"([ \t]*).*(?:\n(?:[ \t\r]*\n)*\1[ \t].*)*")
_INDENT = re.compile(r"[\n\f](?:[ \t]|\\\r?\n)*+")
_MAX_INDENTS = 350  # with about 380 levels, the grammar's scanner can overrun a buffer and crash the process
_RENAMED = {
    **dict.fromkeys(("expression_list", "pattern_list", "tuple_pattern"), "tuple"),
    "list_pattern": "list",
    "list_splat_pattern": "list_splat",
    "typed_default_parameter": "default_parameter",
    "future_import_statement": "import_from_statement",
}


@lru_cache(maxsize=KEPT_TREES)
def parse(source: str) -> Tree:
    # To Python a lone carriage return ends a line, and to git it does not.
    spelling = _NO_KEYWORD.sub(lambda word: word[0].upper(), re.sub(r"\r(?!\n)", " ", source))
    if len(source) > MAX_SOURCE or "\0" in source or len(set(_INDENT.findall(spelling))) > _MAX_INDENTS:
        return Tree(Text(source), NOTHING, [], broken=True)
    tree = parse_as(GRAMMAR, source, spelling)
    if tree.broken:
        found = (match.span() for match in _LEXEME.finditer(spelling) if match[0][0] == "#")
        comments = [Node("comment", tree.text, *span) for span in found]
        tree = replace(_without_faults(source, _simplified(spelling)), comments=comments)
        spelling = edited(spelling, [(each.start, each.end, _placeholder(each)) for each in tree.faults])
    nodes = list(tree.root.walk()) if tree.root else []
    if not nodes or any(map(_is_refused, nodes)) or not _is_indented(nodes, spelling):
        return replace(tree, root=NOTHING, broken=True)
    for node in nodes:
        node.type = _RENAMED.get(node.type, node.type)
    for node in reversed(nodes):
        if node.children:
            node.adopt([_in_place(child) for child in node.children if child.type != "line_continuation"])
    return tree


def _without_faults(source: str, spelling: str) -> Tree:
    """Parse with a placeholder for each statement that the grammar does not know, as it may be newer."""
    hidden: list[Node] = []
    for _ in range(_MAX_FAULTS):
        if not (tree := parse_as(GRAMMAR, source, spelling)).broken:
            return replace(tree, broken=bool(hidden), faults=hidden)
        statement = _statement_at(tree.faults[0], spelling, tree.text) if tree.faults else NOTHING
        if not statement or statement.end > len(spelling) or spelling[statement.start :].startswith("_ "):
            break
        spelling = edited(spelling, [(statement.start, statement.end, _placeholder(statement))])
        hidden = [each for each in hidden if not statement.start <= each.start < statement.end] + [statement]
    return replace(tree, root=NOTHING, faults=())


def _statement_at(fault: Node, spelling: str, text: Text) -> Node:
    """Find the line of a fault, with the deeper lines below it. Lines in brackets are joined already."""
    start = spelling.rfind("\n", 0, fault.start) + 1
    found = _STATEMENT.match(spelling, start)
    assert found
    return Node("ERROR", text, found.end(1), max(found.end(), found.end(1) + 1))


def _placeholder(statement: Node) -> str:
    return "_".ljust(statement.end - statement.start)


def number(node: Node) -> complex | None:
    """Return the value of a literal, or None if Python would refuse it."""
    text = node.text.lower()
    try:
        return complex(text) if text.endswith("j") else float(text) if node.type == "float" else int(text, 0)
    except ValueError:
        return None


def _simplified(source: str) -> str:
    """Hide what can mislead the grammar: comments, line ends in brackets and type parameters' defaults."""
    opened: list[str] = []

    def simple(match: re.Match[str]) -> str:
        text = match[0]
        if text[0] == "#" or (text == "\n" and opened):
            return " " * len(text)
        if text in ")]}":
            del opened[-1:]
        elif text[0] not in "'\"" and text[-1] in "([{":
            opened.append(text)
        return "," if text == "=" and opened and len(opened[-1]) > 1 else text

    return _LEXEME.sub(simple, source)


def _is_refused(node: Node) -> bool:
    """Whether it is Python 2, or one of the slips in editing that the grammar lets pass."""
    match node.type:
        case "integer" | "float":
            return number(node) is None
        case "string_start":
            return node.text.lower().startswith(("`", "ur"))
        case "block":
            return not node.parts
        case "raise_statement":
            return node.first.type == "expression_list"
        case "try_statement":
            return not node.child("except_clause", "finally_clause")
        case "argument_list":
            kinds = [part.type for part in node.parts if part.type not in ("list_splat", "line_continuation")]
            named = [kind in ("keyword_argument", "dictionary_splat") for kind in kinds]
            return named != sorted(named)
        case "parameters":
            starred = min((part.start for part in node.parts if part.text[0] == "*"), default=node.end)
            given = [part for part in node.parts if part.start < starred and part.text[0] not in "/\\"]
            optional = [bool(part["value"]) for part in given]
            return optional != sorted(optional)
        case "if_statement":  # each `elif` will make the tree deeper
            chains = (above for above in (node, *node.ancestors()) if above.type == "if_statement")
            return sum(len(chain.children) for chain in chains) > _MAX_BRANCHES
    return node.type == "<>"


def _is_indented(nodes: list[Node], source: str) -> bool:
    """Whether each line outside brackets starts a statement or a clause, in line with its block."""
    holders = ("module", "block", "decorated_definition")
    starts = {node.start: node for node in nodes if node.parent.type in holders or node.type in _CLAUSES}
    indents = {nodes[0]: (0, 0)}
    depth, at_start = 0, True
    for token in (node for node in nodes[1:] if not node.children and node.type != "line_continuation"):
        if at_start:
            block = starts.get(token.start, NOTHING).inside("block", "module")
            space = source[source.rfind("\n", 0, token.start) + 1 : token.start].lstrip("\ufeff")
            space = space.rpartition("\f")[2]
            # As in Python, the order of two indents must not depend on the width of a tab.
            indent = len(space), len(space.expandtabs())
            outer = indents.get(block.inside("block", "module"), (-1, -1))
            deeper = indent[0] > outer[0] and indent[1] > outer[1]
            if not block or not deeper or indents.setdefault(block, indent) != indent:
                return False
        depth += _NESTING.get(token.type, 0)
        at_start = not depth and bool(_LINE_END.match(source, token.end))
    return True


def _in_place(node: Node) -> Node:
    field = node.field
    if node.children:
        node = _rewritten(node)
        node.field = field
    elif node.type == "identifier":
        holder = node.parent.parent if "splat" in node.parent.type else node.parent
        names = field in ("name", "attribute", "alias") and holder.type != "named_expression"
        if holder.type in _PARAMETERS and field != "value":
            node.type = "parameter"
        elif names or holder.type in ("global_statement", "nonlocal_statement"):
            node.type = "label"
    return node


def _rewritten(node: Node) -> Node:
    """Return what takes the place of a node whose children are already rewritten."""
    first = node.children[0]
    match node.type:
        case "parenthesized_expression" | "type" | "as_pattern_target":
            return node.first
        case "tuple" if len(node.parts) == 1 and not node.child(","):
            return node.first
        case "expression_statement" if first.type.endswith("assignment"):
            return first
        case kind if kind in _BARE_TUPLES and node.child(","):
            items = [part for part in node.parts if part.field == _BARE_TUPLES[kind] and part.type != "block"]
            whole = node.wrap("tuple", _BARE_TUPLES[kind], items)
            others = [part for part in node.children if part.parent is node]
            node.adopt(sorted([*others, whole], key=lambda part: part.start))
            for item in items:
                item.field = None
        case "assignment" if node["right"].type == "assignment":
            node.adopt([*node.children[:-1], *node["right"].children])
        case "boolean_operator" if (
            first.start == node.start and first["operator"].type == node["operator"].type
        ):
            node.adopt([*first.children, *node.children[1:]])
        case "named_expression":
            first.field = "left"
        case "conditional_expression":
            for part, field in zip(node.parts, ("consequence", "condition", "else"), strict=False):
                part.field = field
        case "call" if node["arguments"].type == "generator_expression":
            node["arguments"].field = None
            node.adopt([first, node.wrap("argument_list", "arguments", node.children[1:])])
        case "dotted_name" | "relative_import":
            node.children = []
        case "string" if not {"f", "t"}.isdisjoint(first.text.lower()):
            node.type = "f_string"
        case "concatenated_string":
            node.type = "f_string" if node.child("f_string") else "string"
            node.adopt([piece for part in node.children for piece in part.children])
        case "decorated_definition":
            return node.last.adopt([*node.children[:-1], *node.last.children])
    if node.children and node.children[-1].type in ("block", *_CLAUSES):
        _nest_clauses(node)
    elif node.type == "block":
        node.end = node.last.end  # without the comments after it
    # The grammar binds `*` and `:=` too tightly, as in `*a.b(), c` and `a := b if c else d`.
    loose = {
        "list_splat": ("attribute", "call", "subscript"),
        "named_expression": ("conditional_expression",),
    }
    if node.type in loose.get(first.type, ()) and first.start == node.start:
        operand = first.children.pop()
        operand.field, node.field, node.start, first.end = first.field, operand.field, operand.start, node.end
        return first.adopt([*first.children, node.adopt([operand, *node.children[1:]])])
    return node


def _nest_clauses(node: Node) -> None:
    node.end = node.children[-1].end
    later: list[Node] = []
    handlers = [child for child in node.children if child.type == "except_clause"]
    for clause in reversed(node.children):
        if clause.type == "elif_clause":
            clause.type, clause.field, clause.end = "if_statement", None, node.end
            later = [node.wrap("block", "else", [clause.adopt([*clause.children, *later])])]
        elif clause.type in ("else_clause", "finally_clause"):
            later.insert(0, node.wrap("block", clause.children[0].type, clause.last.children))
    own = [child for child in node.children if child.type not in (*_CLAUSES, "if_statement")]
    node.adopt([*own, *([node.wrap("block", "handlers", handlers)] if handlers else []), *later])
