"""Which lines and functions a change really changes."""

from collections.abc import Sequence
from dataclasses import dataclass

from doggedly.core.document import decode, is_binary
from doggedly.core.ports.workspace import Change
from doggedly.languages import language_of
from doggedly.languages.base import Function, Language
from doggedly.proof.paths import is_auxiliary, is_documentation

MAX_FILES = 300


@dataclass(frozen=True, kw_only=True)
class SourceFile:
    path: str
    language: Language
    data: bytes
    source: str
    lines: frozenset[int]
    """Those to be checked."""
    functions: list[Function]
    old_source: str = ""
    old_functions: Sequence[Function] = ()

    def function_at(self, line: int) -> str:
        return next((function.name for function in self.functions if line in function.body), "")


@dataclass(frozen=True, kw_only=True)
class ChangedCode:
    files: list[SourceFile]
    others: list[str]
    """Changed files that may affect behaviour, and that cannot be read as code here."""
    names: set[str]
    """The plain names of the functions that changed, came or went."""
    differs: bool
    """Something changed besides comments, layout and documentation."""


def changed_code(changes: Sequence[Change]) -> ChangedCode:
    """A function that only moved, within a file or between two, has not changed."""
    readable = [
        (change, language, decode(change.old or b""), decode(change.new or b""))
        for change in changes
        if (language := language_of(change.path))
        and not (change.link or is_auxiliary(change.path) or is_binary(change.new or b""))
    ][:MAX_FILES]
    before = {change.path: language.functions(old) for change, language, old, _ in readable}
    old_shapes = {(each.name, each.shape) for functions in before.values() for each in functions}
    files, new_shapes, unread = [], set(), {change.path for change in changes}
    differs = False
    for change, language, old, new in readable:
        if not language.parses(new):
            continue
        unread.remove(change.path)
        differs |= language.shape(old) != language.shape(new)
        functions = language.functions(new)
        new_shapes |= {(each.name, each.shape) for each in functions}
        changed = [each for each in functions if (each.name, each.shape) not in old_shapes and each.body]
        same = {line for each in functions if (each.name, each.shape) in old_shapes for line in each.body}
        lines = frozenset(language.changed_lines(old, new) - same)
        if change.new and (lines or changed):
            files.append(
                SourceFile(
                    path=change.path,
                    language=language,
                    data=change.new,
                    source=new,
                    lines=lines,
                    functions=changed,
                    old_source=old,
                    old_functions=before[change.path],
                )
            )
    others = sorted(path for path in unread if not is_documentation(path))
    names = {name.rpartition(".")[2] for name, _ in old_shapes ^ new_shapes}
    return ChangedCode(files=files, others=others, names=names, differs=differs or bool(others))
