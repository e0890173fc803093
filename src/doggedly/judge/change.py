"""A change under judgement: its tests, settings and code, and the commits that mix its old and new parts."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from doggedly.base.encoding import decode, is_binary, load
from doggedly.base.secrets import is_secret_file
from doggedly.ecosystems import language_of
from doggedly.ecosystems.common.language import Function, Language
from doggedly.git.changes import FileChange
from doggedly.git.repository import Repository
from doggedly.judge import protection
from doggedly.judge.paths import is_auxiliary, is_documentation

MAX_FILES = 300


@dataclass(frozen=True, kw_only=True)
class Change:
    base: str
    head: str
    tests: list[FileChange]
    """With their fixtures and data."""
    settings: list[FileChange]
    code: list[FileChange]
    """All the rest. It may have tests inside it."""
    settings_notes: list[str]

    @property
    def all(self) -> list[FileChange]:
        return [*self.tests, *self.settings, *self.code]


async def split(
    repository: Repository, base: str, head: str, *, known: Collection[str], command: str
) -> Change:
    """`known` are the files in which the suite found tests."""
    parts = Change(base=base, head=head, tests=[], settings=[], code=[], settings_notes=[])
    changes = await repository.changes(base, head)
    tests = protection.test_files(changes, known)
    for change in changes:
        if note := protection.settings_note(change, command):
            parts.settings.append(change)
            parts.settings_notes.append(note)
        else:
            (parts.tests if change.path in tests else parts.code).append(change)
    return parts


async def old_tests_on_new_code(repository: Repository, parts: Change, *, settings: bool = True) -> str:
    """New data stays: old tests do not read it, and the new code may."""
    undone = [change.path for change in parts.tests if change.old is not None or protection.acts(change)]
    undone += [change.path for change in parts.settings if settings]
    commit = await repository.restore(parts.head, parts.base, undone) if undone else parts.head
    return await with_inline_tests(
        repository, commit, [(each.path, each.new, each.old) for each in parts.code]
    )


async def new_tests_on_old_code(repository: Repository, parts: Change) -> str:
    taken = [change.path for change in (*parts.tests, *parts.settings)]
    taken += [
        change.path for change in parts.code if change.old is None and protection.may_be_test_data(change)
    ]
    commit = await repository.restore(parts.base, parts.head, taken) if taken else parts.base
    return await with_inline_tests(
        repository, commit, [(each.path, each.old, each.new) for each in parts.code]
    )


async def with_inline_tests(
    repository: Repository, commit: str, files: Sequence[tuple[str, bytes | None, bytes | None]]
) -> str:
    """Each of `files` is a path, the code to write there, and the version whose tests go inside it."""
    written: dict[str, bytes | None] = {}
    for path, code, tests in files:
        if code is not None and (language := language_of(path)):
            source = decode(code)
            if (mixed := language.with_tests_of(source, decode(tests or b""))) != source:
                written[path] = encoded_like(code, mixed)
    return await repository.write(commit, written) if written else commit


def encoded_like(data: bytes, text: str) -> bytes:
    document = load(data)
    ending = next((line.ending for line in document.lines if line.ending), "\n")
    return document.mark + text.replace("\n", ending).encode(document.codec, "replace")


async def safe_diff(repository: Repository, old: str, new: str) -> str:
    """Without the files that are named like secrets."""
    hidden = [change.path for change in await repository.changes(old, new) if is_secret_file(change.path)]
    return await repository.diff(old, await repository.restore(new, old, hidden) if hidden else new)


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


def changed_code(changes: Sequence[FileChange]) -> ChangedCode:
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
