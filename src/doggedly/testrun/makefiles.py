"""The part of a Makefile or justfile that decides how tests run."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from doggedly.ecosystems.common import shell

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
JUSTFILES = ("justfile", "Justfile")
_MAX_CHARS = 100_000
_ASSIGNMENT = re.compile(r"((?:(?:export|override)\s+)*)([\w.-]+)\s*(?::{1,3}|[?+!])?=(.*)")
_RULE = re.compile(r"([^:=]+)::?(.*)")
_REFERENCE = re.compile(r"\$[({]([\w.-]+)|\{\{\s*(\w+)|\$\(call\s+([\w.-]+)|^ifn?def\s+(\w+)", re.M)
_TEST_TARGET = re.compile(r"(?:.*[-_])?(?:(?:unit|py|doc)?tests?|check)(?:[-_].*)?")
_GLOBAL = re.compile(
    r"SHELL|\.SHELLFLAGS|(?:GNU)?MAKEFLAGS|\.RECIPEPREFIX|PATH|PYTHON[A-Z]+|NODE_\w+|GOFLAGS|RUSTFLAGS|.*TEST.*"
)
# A new source file has to join the list that the test program is built from.
_SOURCE = re.compile(r"(?!.*test).*\.(?:c|cc|cpp|h|hpp|o)")


@dataclass
class _Makefile:
    needs: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    recipes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    variables: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    directives: list[str] = field(default_factory=list)

    @property
    def default(self) -> str:
        chosen = [line.split()[-1] for line in self.variables.get(".DEFAULT_GOAL", [])]
        return chosen[-1] if chosen else next((name for name in self.needs if name[0] != "."), "")


def differences(old: str, new: str, command: str) -> list[str]:
    """List the changed targets and variables that run the tests. Adding a first test target is no change."""
    before, after = _parse(old), _parse(new)
    called = shell.make_targets(command)
    roots = {name or before.default for name in called} | set(filter(_TEST_TARGET.fullmatch, before.needs))
    if not roots:
        return []
    was, now = _test_settings(before, roots, bool(called)), _test_settings(after, roots, bool(called))
    changed = sorted(key for key in was.keys() | now.keys() if was.get(key) != now.get(key))
    return changed + (["the default target"] if "" in called and before.default != after.default else [])


def recipes(text: str, targets: set[str]) -> tuple[str, str]:
    """Return the shell lines that these targets reach, with plain variables filled in.

    First come the lines that run tests, and then the others. An empty name stands for the default target.
    """
    makefile = _parse(text)
    roots = {name or makefile.default for name in targets}
    values = {name: given[-1].partition("=")[2].strip() for name, given in makefile.variables.items()}
    values = {"CURDIR": ".", "PWD": "."} | values
    testing: list[str] = []
    others = ["PYTHONPATH="] if "PYTHONPATH" in values else []
    for target in sorted(_reached(makefile, roots)):
        lines = [line.lstrip("@+-") for line in makefile.recipes[target]]
        (testing if target in roots or _runs_tests(makefile, target) else others).extend(lines)
    return _filled_in("\n".join(testing), values), _filled_in("\n".join(others), values)


def _filled_in(text: str, values: dict[str, str]) -> str:
    for _ in range(2):  # a variable may name another
        text = re.sub(r"\$[({](\w+)[)}]", lambda name: values.get(name[1], name[0])[:200], text[:_MAX_CHARS])
    return text


def _parse(text: str) -> _Makefile:
    makefile = _Makefile()
    targets: list[str] = []
    conditions: list[str] = []
    defining = None
    for raw in text.replace("\\\n", " ").split("\n"):
        line = " ".join(word for word in raw.split() if not _SOURCE.fullmatch(word) or "=" in word)
        word = line.partition(" ")[0]
        if defining:
            makefile.variables[defining].append(line)
            defining = None if word == "endef" else defining
        elif not line or line.startswith("#"):
            continue
        elif word in ("ifeq", "ifneq", "ifdef", "ifndef", "else", "endif") and raw[0] != "\t":
            last = conditions.pop() if conditions and word in ("else", "endif") else ""
            conditions += [] if word == "endif" else [f"{last} {line}".strip()]
        elif targets and (raw[0] == "\t" or (raw[0] == " " and not _ASSIGNMENT.fullmatch(line))):
            for target in targets:
                makefile.recipes[target] += [*conditions, line]
        elif word == "define":
            defining = re.split(r"[ =]", f"{line} ")[1]
        else:
            targets = _statement(makefile, re.sub(r" ?(?<!\\)#.*", "", line), conditions)
    return makefile


def _statement(makefile: _Makefile, line: str, conditions: list[str]) -> list[str]:
    if assignment := _ASSIGNMENT.fullmatch(line):
        makefile.variables[assignment[2]] += [*conditions, re.sub(r" ?([:?+!]*=) ?", r" \1 ", line, count=1)]
    elif not line.startswith(("$(eval", "$(shell", "set ")) and (rule := _RULE.fullmatch(line)):
        targets = rule[1].split()
        needs, _, recipe = rule[2].partition(";")
        for target in targets:
            makefile.needs[target] += needs.split()
            makefile.recipes[target] += [*conditions, recipe.strip()] if recipe.strip() else conditions
        return targets
    else:
        makefile.directives.append(line)
    return []


def _reached(makefile: _Makefile, roots: set[str]) -> set[str]:
    seen: set[str] = set()
    waiting = list(roots)
    while waiting:
        if (target := waiting.pop()) not in seen:
            seen.add(target)
            recipe = "\n".join(line.lstrip("@+-") for line in makefile.recipes[target])
            waiting += [*makefile.needs.get(target, []), *shell.make_targets(recipe)]
    return seen


def _runs_tests(makefile: _Makefile, target: str) -> bool:
    return bool(re.search(r"test|spec|check|lint", " ".join([target, *makefile.recipes[target]]), re.I))


def _test_settings(makefile: _Makefile, roots: set[str], used: bool) -> dict[str, list[str]]:
    meaning = {
        f"target `{target}`": [*makefile.needs.get(target, []), ":", *makefile.recipes[target]]
        for target in _reached(makefile, roots)
        if target in roots or _runs_tests(makefile, target)
    }
    waiting = _references([line for lines in meaning.values() for line in lines])
    waiting += filter(_GLOBAL.fullmatch, makefile.variables)
    while waiting:
        name = waiting.pop()
        if name in makefile.variables and f"variable `{name}`" not in meaning:
            meaning[f"variable `{name}`"] = makefile.variables[name]
            waiting += _references(makefile.variables[name])
    for special in (".IGNORE", ".ONESHELL"):
        if special in makefile.needs:
            meaning[special] = makefile.needs[special]
    if used:
        # A target that stops being phony is "up to date" as soon as a file has its name.
        meaning[".PHONY"] = sorted(roots.intersection(makefile.needs.get(".PHONY", [])))
        meaning["includes and directives"] = makefile.directives
    return meaning


def _references(lines: list[str]) -> list[str]:
    return [name for groups in _REFERENCE.findall("\n".join(lines)) for name in groups if name]
