"""The Python tests that can reach a change, found by following names.

A function is reached if it names something that is. A method stands for its whole class, since Python also
calls methods that nobody names. Where it is known which tests ran a function, the search ends with those.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from doggedly.base.encoding import decode
from doggedly.ecosystems.common.reach import CannotTell, Question, Test
from doggedly.ecosystems.common.report import Part
from doggedly.ecosystems.common.tree import Node
from doggedly.ecosystems.python import nodes, parser
from doggedly.ecosystems.python.nodes import CLASS, FUNCTION, IMPORTS

_MAX_PARSED = 200
_REGISTER_NOTHING = {
    *("cache", "lru_cache", "contextmanager", "asynccontextmanager", "wraps", "overload", "no_type_check"),
    *("dataclass", "total_ordering", "final", "runtime_checkable", "unique", "deprecated", "fixture"),
}
_PLAIN_METHODS = {"staticmethod", "classmethod", "property", "cached_property"}
_RUN_EXAMPLES = {"testmod", "testfile", "DocTestSuite", "DocFileSuite", "run_docstring_examples"}
_RUN_PROGRAMS = {"run_module", "run_path", "executable", "subprocess", "system", "popen", "pexpect", "pty"}
_NAMES_CODE = (".toml", ".cfg", ".ini", ".html", ".jinja", ".j2")


async def reach(question: Question) -> Part:
    return await _Search(question).run()


class _Search:
    def __init__(self, question: Question) -> None:
        self.question = question
        self.users: dict[str, dict[str, list[Node]]] = {}
        """By file and by name, the definitions and statements that use it."""
        self.roots: dict[str, Node] = {}
        self.names: set[str] = set()
        self.kept: set[str] = set()
        """Functions whose result may be kept. Of all that names them, only other functions count."""
        self.defined: set[tuple[str, str]] = set()
        self.used: set[str] = set()
        """If no code uses a name that a file defines, something finds it by other means."""
        self.tests: defaultdict[str, set[str]] = defaultdict(set)
        self.callers: set[Test] = set()
        """The tests that are chosen for what they ran on the base, as `tests` are for what they name."""

    async def run(self) -> Part:
        for change in self.question.changes:
            old, new = (self._parse(change.path, decode(side or b"")) for side in (change.old, change.new))
            self.roots[change.path] = new
            self._start(change.path, old, new)
        done, done_kept = set[str](), set[str]()
        while (waiting := self.names - done) | (kept := self.kept - done_kept):
            done, done_kept = done | waiting, done_kept | kept
            for path in await self.question.head.mentioning(waiting | kept):
                await self._follow(path, waiting)
                users = (unit for name in kept for unit in self.users.get(path, {}).get(name, ()))
                for function in (unit for unit in users if unit.type == FUNCTION):
                    self._take_callers(path, function)
            if len(self.users) > _MAX_PARSED or self.question.head.cut_short:
                raise CannotTell("too many files use the changed code")
        for name, path in sorted(each for each in self.defined if each[0] not in self.used):
            self._anything_in(path, f"the change may affect `{name}` of {path}, and no code names that")
        return self._part()

    def _part(self) -> Part:
        files = {*self.tests, *(test.file for test in self.callers)}
        skip = {
            f"{path}::{name}"
            for path, wanted in self.tests.items()
            for name, _ in self._tests_in(path, self.roots.get(path))
            if name not in wanted
        }
        known = map(Test._make, self.question.calls.tests if self.question.calls else ())
        skip.update(_id(test) for test in known if test.file in files and test.file not in self.tests)
        return Part(files=sorted(files), skip=sorted(skip.difference(map(_id, self.callers))))

    def _start(self, path: str, old: Node, new: Node) -> None:
        before, after = (
            {(self._place(each), _text(each)): each for each in self._units(path, root)}
            for root in (old, new)
        )
        marks = {nodes.full_name(each): _marks(each) for each in before.values() if each.type == FUNCTION}
        for unit in (each for key, each in after.items() if key not in before and each.type not in IMPORTS):
            is_marked_anew = unit.type == FUNCTION and marks.get(nodes.full_name(unit), "") != _marks(unit)
            self._reach(path, unit, when_called=not is_marked_anew)
        kept = {_binding(each, alias) for each in after.values() for alias in nodes.aliases(each)}
        for unit in (each for key, each in before.items() if key not in after):
            self.names |= {_binding(unit, a)[0] for a in nodes.aliases(unit) if _binding(unit, a) not in kept}
            if unit.type not in IMPORTS:
                self._reach(path, unit, is_gone=True)

    async def _follow(self, path: str, names: set[str]) -> None:
        text = await self.question.head.text(path)
        if ">>>" in text:  # its examples may be tests
            examples = " ".join(re.findall(r"(?m)^\s*(?:>>>|\.\.\.) .*", text))
            if not names.isdisjoint(re.findall(r"\w+", examples)):
                self.tests[path] |= set()
                self.names |= _RUN_EXAMPLES
        if not path.endswith(".py"):
            named = names.intersection(re.findall(r"\w[:.](\w+)", text)) if path.endswith(_NAMES_CODE) else ()
            if named and not self.question.is_prose(path):
                raise CannotTell(f"{path} names `{min(named)}`")
            return
        if self.question.is_prose(path):
            return
        if path not in self.users:
            self.roots[path] = self.roots.get(path) or self._parse(path, text)
            self.users[path] = defaultdict(list)
            for unit in self._units(path, self.roots[path]):
                for name in _used(unit):
                    self.users[path][name].append(unit)
        for name in sorted(names.intersection(self.users[path])):
            for unit in self.users[path][name]:
                aliases = {each.asname for each in nodes.aliases(unit) if each.name == name} - {""}
                self.names |= aliases
                if unit.type not in IMPORTS:
                    self._reach(path, unit, when_called=not re.search(rf"\b{name}\b", _marks(unit)))
                if aliases or (unit.type not in IMPORTS and unit["name"].text != name):
                    self.used.add(name)

    def _reach(self, path: str, unit: Node, *, is_gone: bool = False, when_called: bool = True) -> None:
        """Note that a definition or a statement may act differently, and if `when_called`, only then."""
        owner = unit.inside(CLASS) or (unit.type == "argument_list" and unit.parent)
        if unit.type == FUNCTION and when_called and self._take_callers(path, unit):
            return
        if owner and not self.question.is_test(path):
            if _is_only_called_by_name(unit):
                self.names.add(unit["name"].text)
            else:
                self._reach(path, owner, is_gone=is_gone)
            return
        assigned = {name for target in nodes.targets(unit) for name in nodes.variables(target)}
        names = {name for name in assigned or [unit["name"].text] if not name.startswith("__")}
        if self.question.is_test(path) and (owner or _is_test(unit)):
            around = unit if _is_test(unit) else owner or None
            self.tests[path] |= {name for name, _ in self._tests_in(path, around)}
            self.names |= {owner["name"].text} if owner else set()  # for the classes that inherit its tests
            return
        if nodes.is_main_guard(unit) and not (unit["alternative"] or self._holds_tests(path)):
            self.names |= _RUN_PROGRAMS
            return
        if not assigned and unit.type not in (FUNCTION, CLASS):
            self._anything_in(path, f"{path}:{unit.line} uses it as the module loads")
            return
        if not _REGISTER_NOTHING.issuperset(nodes.decorators(unit)) or "autouse" in _text(unit):
            self._anything_in(path, f"a decorator may register `{unit['name'].text}` of {path}")
        names = names or ({unit["name"].text} - {""})
        self.names |= names
        if self._holds_tests(path) and (unit.type == CLASS or names == {"load_tests"}):
            self.tests[path] |= set()  # the tests that it inherits or adds are never left out
        elif not is_gone and not (assigned and nodes.value_of(unit).text in self.names):  # a mere alias
            self.defined |= {(name, path) for name in names}

    def _take_callers(self, path: str, function: Node) -> bool:
        """Choose the tests that ran a function on the base. Tell whether they are all that it affects."""
        calls = self.question.calls
        if not calls or (callers := calls.callers(path, nodes.full_name(function))) is None:
            return False
        self.callers.update(callers.tests)
        # What it made for one test may be kept for the others, which then run only its callers.
        may_be_kept = len(callers.tests) == 1 or "cache" in _marks(function)
        if may_be_kept and not function["name"].text.startswith("__"):
            self.kept.add(function["name"].text)
        return not callers.ran_outside_tests

    def _anything_in(self, path: str, why: str) -> None:
        """Choose all the tests of a test file. What another file does may reach any test."""
        if not self._holds_tests(path):
            raise CannotTell(why)
        self.tests[path] |= {name for name, _ in self._tests_in(path, self.roots[path])}

    def _holds_tests(self, path: str) -> bool:
        return self.question.is_test(path) and not path.endswith("conftest.py")

    def _units(self, path: str, node: Node) -> Iterator[Node]:
        """Yield the definitions and statements of a module, and of classes with tests or known callers."""
        for part in node.parts:
            holds_more = part.type.endswith(("block", "_clause")) or part.type in (
                "if_statement",
                "try_statement",
            )
            if holds_more and not nodes.is_main_guard(part):
                yield from self._units(path, part)
            elif part.type == CLASS and (
                any(self._tests_in(path, part)) if self.question.is_test(path) else self.question.calls
            ):
                yield from (each for each in part.parts if each.field not in ("body", "name"))
                yield from self._units(path, part["body"])
            elif not nodes.is_docstring(part) and not (
                self.question.is_test(path) and nodes.is_main_guard(part)
            ):
                yield part

    def _tests_in(self, path: str, top: Node | None) -> Iterator[tuple[str, Node]]:
        for node in top.walk(lambda node: node.parent.type == FUNCTION) if top else ():
            if self.question.is_test(path) and _is_test(node):
                yield nodes.full_name(node).replace(".", "::"), node

    @staticmethod
    def _place(unit: Node) -> str:
        return unit.inside(CLASS)["name"].text

    @staticmethod
    def _parse(path: str, source: str) -> Node:
        if (tree := parser.parse(source)).broken:
            raise CannotTell(f"{path} cannot be parsed")
        return tree.root


def _id(test: Test) -> str:
    """Write an id as pytest does. One of unittest's ends with its class and its method."""
    return test.name if "::" in test.name else "::".join([test.file, *test.name.split(".")[-2:]])


def _marks(unit: Node) -> str:
    return "".join(part.text for part in unit.children if part.type == "decorator")


def _text(unit: Node) -> str:
    """A definition's own text starts after its decorators."""
    return _marks(unit) + unit.text


def _is_only_called_by_name(member: Node) -> bool:
    """Tell whether it is a private method, which neither Python nor a library would call."""
    if member.type != FUNCTION or not _PLAIN_METHODS.issuperset(nodes.decorators(member)):
        return False
    return bool(re.match(r"_(?!_|.*_$)", member["name"].text))


def _is_test(node: Node) -> bool:
    is_function = node.type == FUNCTION and "fixture" not in nodes.decorators(node)
    return is_function and node["name"].text.startswith("test")


def _binding(statement: Node, alias: nodes.Alias) -> tuple[str, str, str]:
    return alias.asname or alias.name.partition(".")[0], nodes.origin(statement), alias.name


def _used(unit: Node) -> set[str]:
    """List the names in code, and in strings such as those that `getattr` and `patch` take."""
    if any(target.text == "__all__" for target in nodes.targets(unit)):
        return set()
    found, own = set(), [unit["name"]] if unit.type in (FUNCTION, CLASS) else nodes.targets(unit)
    for node in unit.walk(lambda node: nodes.is_docstring(node) or any(node is each for each in own)):
        if node.type in ("identifier", "parameter", "label", "dotted_name"):
            found.add(node.text)
        elif node.type == "string_content" and re.fullmatch(r"[\w.:, ]{1,200}", node.text):
            found.update(re.findall(r"\w+", node.text) if "," in node.text or " " not in node.text else ())
    return found
