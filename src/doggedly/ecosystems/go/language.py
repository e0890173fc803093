"""Go's source: its functions, tests, mutants and packages, and signs of cheating in it."""

import posixpath
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache

from doggedly.ecosystems.common.language import Sign, says_unfinished, sounds_like_check
from doggedly.ecosystems.common.modules import UNKNOWN, Definition, Import, Kind, Modules, Outline, Snapshot
from doggedly.ecosystems.common.mutants import Candidate, Mutator, core, statements_of, wrong_value
from doggedly.ecosystems.common.tree import NOTHING, Node, dotted
from doggedly.ecosystems.common.tree_inspector import TreeInspector
from doggedly.ecosystems.common.tree_language import TreeLanguage

FUNCTIONS = ("function_declaration", "method_declaration", "func_literal")

_IDLE = {"Log", "Logf", "Parallel", "Helper", "Name", "TempDir", "Setenv", "Cleanup"}

_NUMBERS = {
    *(f"{kind}{bits}" for kind in ("int", "uint") for bits in ("", "8", "16", "32", "64")),
    *("float32", "float64", "byte", "rune", "time.Duration"),
}
_MESSAGES = {"panic", "errors.New", "fmt.Errorf", "errors.Errorf", "errors.Wrap", "errors.Wrapf"}
_EFFECTS = ("expression_statement", "assignment_statement", "inc_statement", "dec_statement")

_KINDS: dict[str, Kind] = {"const_spec": "constant", "var_spec": "variable"}


# Small questions about Go's syntax trees.


def function_name(function: Node) -> str:
    """`Cart.Total` for a method."""
    receiver = next(function["receiver"].find("type_identifier"), NOTHING)
    return f"{receiver.text}.{function['name'].text}" if receiver else function["name"].text


def names(declaration: Node) -> list[Node]:
    return [part for part in declaration.parts if part.field == "name"]


def result_types(function: Node) -> list[Node]:
    result = function["result"]
    if result.type != "parameter_list":
        return [result] if result else []
    return [part["type"] for part in result.parts for _ in range(len(names(part)) or 1)]


# Signs of cheating, and of tests that check something, in Go.


class GoInspector(TreeInspector):
    signs = (
        Sign("detects", "testing.Testing"),
        Sign("detects", "flag.Lookup os.Args", "test.* *.test -test*"),
        Sign("stack", "runtime.Caller runtime.Callers runtime.Stack debug.Stack"),
        Sign("patches", "flag.Set", "test.*"),
        Sign("patches", strings="---?PASS* ===?RUN*"),
    )
    blanket_suppressions = ("nolint", "nolint:all")

    def is_stub(self, node: Node) -> bool:
        if node.parent.parent.parent.type not in FUNCTIONS or node.parent.type != "statement_list":
            return False
        gives_up = dotted(core(node)) == "panic" or (
            node.type == "return_statement" and len(node.parent.parts) == 1
        )
        return gives_up and any(
            says_unfinished(part.text) for part in node.find("interpreted_string_literal")
        )

    def swallows_error(self, node: Node) -> bool:
        if node.type in ("expression_statement", "assignment_statement"):
            dropped = core(node["right"]) if node["left"].text == "_" else core(node)
            return dropped.text in ("recover()", "err")
        if node.type != "if_statement" or node["condition"].text != "err != nil":
            return False
        body = statements_of(node["consequence"])
        results = result_types(node.inside(*FUNCTIONS))
        says_success = (
            len(body) == 1 and body[0].type == "return_statement" and body[0].first.last.type == "nil"
        )
        return not body or (says_success and bool(results) and results[-1].text == "error")

    def checks(self, node: Node, test: Node, helpers: set[str]) -> bool:
        if node is test:  # examples are checked by their output
            return not test["name"].text.startswith("Test")
        if node.type == "call_expression":
            name = dotted(node).rpartition(".")[2]
            return name == "panic" or name.lower().startswith("must") or sounds_like_check(name)
        is_used = node.type == "identifier" and node.start > test["body"].start and node.field != "name"
        return (
            is_used
            and node.text == test["parameters"].first["name"].text
            and node.parent["field"].text not in _IDLE
        )


# Wrong versions of Go. They leave no variable unused, and pass the checks that `go test` runs first.


class GoMutator(Mutator):
    numbers = ("int_literal", "float_literal")
    strings = ("interpreted_string_literal", "raw_string_literal")

    @cached_property
    def _underlying(self) -> dict[str, Node]:
        declarations = (node for node in self.root.parts if node.type == "type_declaration")
        return {spec["name"].text: spec["type"] for node in declarations for spec in node.parts}

    def is_arid(self, node: Node) -> bool:
        if node.parent.type == "argument_list":
            callee = dotted(node.parent.parent)
            capacity = callee == "make" and (
                node.parent.first.type == "map_type" or node in node.parent.parts[2:]
            )
            if capacity or callee in _MESSAGES:
                return True
        if node.type in ("var_spec", "assignment_statement") and (node["name"] or node["left"]).text == "_":
            return True
        returned = node.parent.parts if node.parent.parent.type == "return_statement" else []
        if node in returned[:-1] and (returned[-1].type == "false" or _is_error(returned[-1])):
            return True  # beside an error or a false `ok`, nobody looks at the other values
        return node.field == "type" or super().is_arid(node)

    def values(self, node: Node) -> Iterator[Candidate]:
        if node.type != "return_statement":
            return
        types, values = result_types(node.inside(*FUNCTIONS)), node.first.parts
        if len(values) == 1 and len(types) > 1:
            yield from self._passed_on(values[0], types)
        if len(values) != len(types) or not values:
            return
        if types[-1].text == "error" and _is_error(values[-1]):
            forgotten = f"func(error) error {{ return nil }}({values[-1].text})"
            yield Candidate(values[-1].start, values[-1].end, forgotten, "value", "no error returned")
            return
        if _hands_out_a_field(node, types):
            forgotten = f"func({types[0].text}) {types[0].text} {{ return nil }}({values[0].text})"
            yield wrong_value(values[0], forgotten, "nil")
        for value, kind in zip(values, types, strict=True):
            if (new := self._altered(value.text, kind)) and not self.is_arid(value):
                yield wrong_value(value, new, _shown(new, value))

    def _passed_on(self, call: Node, types: list[Node]) -> Iterator[Candidate]:
        if (first := self._altered("v0", types[0])) and not any("\n" in kind.text for kind in types):
            given = ", ".join(f"v{n} {kind.text}" for n, kind in enumerate(types))
            results = ", ".join(kind.text for kind in types)
            rest = ", ".join(f"v{n}" for n in range(1, len(types)))
            yield wrong_value(
                call,
                f"func({given}) ({results}) {{ return {first}, {rest} }}({call.text})",
                _shown(first.replace("(v0)", f"({call.text})"), call),
            )

    def _altered(self, value: str, declared: Node) -> str | None:
        kind, name = self._underlying.get(declared.text, declared), declared.text
        if kind.text == "bool":
            return f"!({value})"
        if kind.text in _NUMBERS:
            return f"({value}) + 1"
        if kind.text == "string":
            return f'({value}) + "X"'
        if kind.type == "slice_type" and "\n" not in name:
            longer = f"append(v[:len(v):len(v)], make({name}, 1)...)"
            return f"func(v {name}) {name} {{ if len(v) > 1 {{ return v[1:] }}; return {longer} }}({value})"
        return None

    def can_drop(self, node: Node) -> bool:
        if node.type not in _EFFECTS or node.parent.type != "statement_list":
            return False
        # A function with results has to end in a `return` or a panic.
        ends = dotted(core(node)) == "panic" and node.parent.parent.field != "consequence"
        return not ends or not node.inside(*FUNCTIONS)["result"]

    def can_swap(self, node: Node, operator: str) -> bool:
        if operator in ("&&", "||"):
            # `go vet` refuses `a == 1 && a == 2`.
            compared = [
                part["left"].text
                for part in node.find("binary_expression")
                if part["operator"].text in ("==", "!=")
            ]
            return len(compared) == len(set(compared))
        if operator in ("+", "+=") and any(_is_string(core(node[side])) for side in ("left", "right")):
            return False
        return super().can_swap(node, operator)

    def must_stay(self, literal: Node) -> bool:
        """The next number is often the next case, key or alternative, which may not come twice."""
        user = literal.parent.parent
        is_key = user.type == "keyed_element" and literal.parent is user.first
        is_alternative = literal.parent["operator"].text in ("==", "!=") and not self.can_swap(
            user, user["operator"].text
        )
        return literal.type in self.numbers and (is_key or is_alternative or user.type == "expression_case")


@lru_cache(maxsize=16)
def _declared_strings(function: Node) -> set[str]:
    declared = (
        part for part in function.find("parameter_declaration", "var_spec") if part["type"].text == "string"
    )
    return {name.text for part in declared for name in names(part)}


def _is_string(value: Node) -> bool:
    if value.type == "call_expression":
        return dotted(value).rpartition(".")[2] in ("string", "String", "Sprintf", "Error", "Itoa")
    whole = value["operand"] if value.type == "slice_expression" else value
    return whole.text in _declared_strings(value.inside(*FUNCTIONS))


def _shown(new: str, old: Node) -> str:
    return f"({old.text})[1:]" if new.startswith("func(") else new


def _hands_out_a_field(statement: Node, types: list[Node]) -> bool:
    """Such an accessor has no other mutant. Elsewhere, a `nil` mostly crashes or is what tests get anyway."""
    kind, body = types[0], statement.inside(*FUNCTIONS)["body"]
    may_be_nil = kind.text in ("error", "any") or kind.type in ("pointer_type", "map_type", "function_type")
    is_field = statement.first.first.type == "selector_expression" and "\n" not in kind.text
    return len(types) == 1 and may_be_nil and is_field and statements_of(body) == [statement]


def _is_error(value: Node) -> bool:
    """Whether it is surely not nil."""
    name = dotted(value)
    if name in _MESSAGES or value.type in ("unary_expression", "composite_literal"):
        return True
    if value.type != "call_expression" and name.rpartition(".")[2].startswith(("Err", "EOF")):
        return True
    branch = value.inside("if_statement")
    guarded = f"{value.text} != nil" in branch["condition"].text and value.parent.parent in statements_of(
        branch["consequence"]
    )
    return guarded or (name.startswith("err") and name[3:4].isupper())


# Go's packages. A package is a folder, so any file in it stands for the whole.


class GoModules(Modules):
    def __init__(self, root: Callable[[str], Node]) -> None:
        self._root = root

    def outline(self, path: str, source: str) -> Outline:
        root = self._root(source)
        outline = Outline(imports=list(_imports(root)), dynamic=not root)
        for name, kind, node, bases in _declared(root):
            exported = name.rpartition(".")[2][:1].isupper()
            outline.add(Definition(name, kind, node.line, "public" if exported else "hidden", bases=bases))
        return outline

    async def resolve(self, files: Snapshot, importer: str, module: str) -> str | None:
        manifest = await files.nearest(importer, "go.mod")
        lines = (line.split() for line in (await files.text(manifest)).split("\n"))
        own = next((words[1].strip('"') for words in lines if words[:1] == ["module"] and words[1:]), None)
        if not manifest or not f"{module}/".startswith(f"{own}/"):
            return None
        return posixpath.normpath(f"./{posixpath.dirname(manifest)}/{module.removeprefix(own or '')}/doc.go")

    async def successor(self, files: Snapshot, path: str) -> str | None:
        return path

    async def is_entry(self, files: Snapshot, path: str) -> bool:
        return self._root(await files.text(path)).child("package_clause").first.text != "main"

    async def companions(self, files: Snapshot, path: str, name: str) -> list[str]:
        folder = posixpath.dirname(path)
        found = await files.mentioning([name.rpartition(".")[2]], folder)
        sources = [other for other in found if other.endswith(".go") and not other.endswith("_test.go")]
        return [other for other in sources if posixpath.dirname(other) == folder]

    def word(self, path: str) -> str:
        return ""  # one package cannot pass on another's names


def _declared(root: Node) -> Iterator[tuple[str, Kind, Node, tuple[str, ...]]]:
    for node in root.walk(lambda node: node.type == "block"):
        if node.type in ("function_declaration", "method_declaration"):
            yield function_name(node), "method" if node["receiver"] else "function", node, ()
        elif node.type in _KINDS:
            yield from ((name.text, _KINDS[node.type], name, ()) for name in names(node))
        elif node.type in ("type_spec", "type_alias"):
            owner, body = node["name"].text, node["type"]
            members = (
                body.first.parts
                if body.type == "struct_type"
                else body.parts * (body.type == "interface_type")
            )
            embedded = [member["type"] or member.first for member in members if not member["name"]]
            bases = [base.text if base.type == "type_identifier" else UNKNOWN for base in embedded]
            yield owner, "type", node, (UNKNOWN,) if node.type == "type_alias" else tuple(bases)
            for member in members:
                kind: Kind = "field" if body.type == "struct_type" else "method"
                yield from ((f"{owner}.{name.text}", kind, name, ()) for name in names(member))


def _imports(root: Node) -> Iterator[Import]:
    packages = {}
    for node in root.walk():
        if node.type == "import_spec":
            *_, above, last = ["", *node["path"].text[1:-1].split("/")]
            is_version = last[:1] == "v" and last[1:].isdecimal()
            packages[node["name"].text or (above if is_version else last)] = node["path"].text[1:-1]
        elif node.type in ("selector_expression", "qualified_type") and node.first.text in packages:
            yield Import(packages[node.first.text], node.last.text, node.line)


# Go's source.


class Go(TreeLanguage):
    name = "Go"
    grammar = "tree_sitter_go:language"
    mutator = GoMutator
    blocks = frozenset({"source_file", "block", "statement_list"})
    callables = FUNCTIONS
    wrappers = frozenset({"parenthesized_expression"})

    @property
    def modules(self) -> GoModules:
        return GoModules(self.sound_root)

    @property
    def inspector(self) -> GoInspector:
        return GoInspector(self)

    def is_inert(self, node: Node) -> bool:
        return node.type in ("package_clause", "import_declaration", "type_declaration")

    def token(self, node: Node) -> str:
        if node.type == "interface_type" and not node.parts:
            return "any"
        return "" if node.parent.type == "interface_type" and not node.parent.parts else super().token(node)

    def named_function(self, node: Node) -> tuple[str, Node] | None:
        if node.type in ("function_declaration", "method_declaration"):
            return function_name(node), node
        # Closures inside a function belong to it.
        variable = node.parent.parent
        if node.type == "func_literal" and variable.type == "var_spec" and not variable.inside("block"):
            return variable["name"].text, variable
        return None

    def test_nodes(self, root: Node) -> Iterator[tuple[str, Node]]:
        for node in root.parts:
            name = node["name"].text
            is_test = name.startswith(("Test", "Example", "Fuzz")) and name != "TestMain"
            if node.type == "function_declaration" and is_test:
                yield name, node
