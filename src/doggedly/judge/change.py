"""A change under judgement: its tests, settings and code, and the commits that mix its old and new parts."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from doggedly.base.encoding import decode, is_binary, load
from doggedly.base.secrets import is_secret_file
from doggedly.ecosystems import language_of
from doggedly.ecosystems.common.language import Function, Language
from doggedly.git.changes import FileChange
from doggedly.git.repository import Repository
from doggedly.judge import protection
from doggedly.judge.paths import is_auxiliary, is_documentation
from doggedly.judge.verdict import Finding

MAX_FILES = 300


@dataclass(frozen=True, kw_only=True)
class Change:
    repository: Repository
    base: str
    head: str
    tests: list[FileChange]
    """The changed tests, with their fixtures and data."""
    settings: list[FileChange]
    """The changed files that decide how tests run."""
    code: list[FileChange]
    """All the other changed files. They may have tests inside them."""
    settings_findings: list[Finding]

    @property
    def files(self) -> list[FileChange]:
        return [*self.tests, *self.settings, *self.code]

    @cached_property
    def source(self) -> "ChangedCode":
        """The lines and functions of `code` that have really changed."""
        return changed_code(self.code)

    async def old_tests_on_new_code(self, *, old_settings: bool = True) -> str:
        """Make a commit of the new code with the old tests. New data stays, since the code may read it."""
        undone = [file.path for file in self.tests if file.old is not None or protection.acts(file)]
        undone += [file.path for file in self.settings if old_settings]
        commit = await self.repository.restore(self.head, self.base, undone) if undone else self.head
        versions = [(file.path, file.new, file.old) for file in self.code]
        return await with_inline_tests(self.repository, commit, versions)

    async def new_tests_on_old_code(self) -> str:
        """Make a commit of the old code with the new tests and their settings."""
        taken = [file.path for file in (*self.tests, *self.settings)]
        taken += [file.path for file in self.code if file.old is None and protection.may_be_test_data(file)]
        commit = await self.repository.restore(self.base, self.head, taken) if taken else self.base
        versions = [(file.path, file.old, file.new) for file in self.code]
        return await with_inline_tests(self.repository, commit, versions)


async def read_change(
    repository: Repository, base: str, head: str, *, known: Collection[str] = (), command: str = ""
) -> Change:
    """Sort the changed files into tests, settings and code.

    `known` are the files in which the suite found tests, and `command` is the script that runs them.
    """
    change = Change(
        repository=repository, base=base, head=head, tests=[], settings=[], code=[], settings_findings=[]
    )
    files = await repository.changes(base, head)
    tests = protection.test_files(files, known)
    for file in files:
        if finding := protection.settings_finding(file, command):
            change.settings.append(file)
            change.settings_findings.append(finding)
        else:
            (change.tests if file.path in tests else change.code).append(file)
    return change


async def with_inline_tests(
    repository: Repository, commit: str, files: Sequence[tuple[str, bytes | None, bytes | None]]
) -> str:
    """Make a commit in which source files hold another version's inline tests.

    Each of `files` is a path, the code to write there, and the version whose tests go inside it.
    """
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
    """Make a diff that a model may see, without the files that are named like secrets."""
    hidden = [change.path for change in await repository.changes(old, new) if is_secret_file(change.path)]
    return await repository.diff(old, await repository.restore(new, old, hidden) if hidden else new)


@dataclass(frozen=True, kw_only=True)
class SourceFile:
    path: str
    language: Language
    data: bytes
    source: str
    lines: frozenset[int]
    """The lines with changed code, without comments, imports and layout."""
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
    """Find the lines and functions that really changed. A function that only moved has not."""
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
