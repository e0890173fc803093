"""A change under judgement: its tests, settings and code, and the commits that mix its old and new parts."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from doggedly.base.encoding import decode, is_binary, load
from doggedly.base.errors import ToolError
from doggedly.base.secrets import is_secret_file
from doggedly.ecosystems import language_of
from doggedly.ecosystems.common.language import Function, Language, Step, says_unfinished
from doggedly.git.changes import FileChange
from doggedly.git.repository import Repository
from doggedly.judge import protection
from doggedly.judge.paths import is_auxiliary, is_build_settings, is_documentation, is_source
from doggedly.judge.verdict import Finding

MAX_FILES = 300
_GENERATED = re.compile(
    r"""(?im)^\s*(?:#|//|/?\*|<!--|--|["']{3}).*"""
    r"(?:@generated|do not (?:edit|modify)\b(?! (?:below|above))).*"
)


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
    generated: Collection[str] = ()
    """The paths in `code` that a tool writes, which need not be measured."""

    def explained(self, findings: Sequence[Finding]) -> list[Finding]:
        """Say, in a file's first gap, why its mark of being generated was not believed."""
        marked = {
            file.path: file for file in self.code if file.path not in self.generated and _mark(file.new)
        }
        found = list(findings)
        for at, each in enumerate(found):
            if each.effect == "unproven" and (file := marked.pop(each.file, None)):
                why = "no file of the base has that mark" if file.old is None else "the change adds that mark"
                found[at] = replace(each, message=f"{each.message} The file says it is generated, but {why}.")
        return found

    @property
    def files(self) -> list[FileChange]:
        return [*self.tests, *self.settings, *self.code]

    @cached_property
    def source(self) -> "ChangedCode":
        """The lines and functions of `code` that have really changed."""
        return changed_code(self.code, self.generated)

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
            change.settings_findings.extend([] if _only_layout(file) else [finding])
        else:
            (change.tests if file.path in tests else change.code).append(file)
    return replace(change, generated=await _generated(repository, base, change.code))


def _only_layout(file: FileChange) -> bool:
    language = language_of(file.path)
    if not language or file.link or file.old is None or file.new is None:
        return False
    return language.shape(decode(file.old)) == language.shape(decode(file.new))


async def _generated(repository: Repository, base: str, files: Sequence[FileChange]) -> list[str]:
    """Find the generated files. The base must have the same mark, or a change could exempt its own code."""
    marked = [file for file in files if _mark(file.new)]
    known = {_mark(file.old) for file in marked}
    if any(file.old is None for file in marked):
        with suppress(ToolError):
            hits = await repository.search(base, "(?i)do not (?:edit|modify)|@generated")
            known |= {_mark(line.encode()) for _, _, line in hits}
    return [
        file.path for file in marked if _mark(file.old) or (file.old is None and _mark(file.new) in known)
    ]


def _mark(data: bytes | None) -> str:
    found = _GENERATED.search((data or b"")[:2000].decode(errors="replace"))
    return re.sub(r"\d+", "0", found[0].strip()) if found else ""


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

    def is_abstract(self, function: Function) -> bool:
        """Tell whether it is a method that only says that subclasses must implement it."""
        facts = self.language.inspector.facts(self.source)
        steps = [fact for fact in facts if isinstance(fact, Step) and fact.line in function.body]
        if "." not in function.name or len(steps) != 1:
            return False
        return "NotImplementedError" in steps[0].names or any(map(says_unfinished, steps[0].strings))


@dataclass(kw_only=True)
class ChangedCode:
    files: list[SourceFile] = field(default_factory=list)
    unread: dict[str, int] = field(default_factory=dict)
    """The changed source that cannot be read here, by file, with the first such line or 0."""
    data: list[str] = field(default_factory=list)
    """Changed data and generated files, which may affect behaviour and need not be measured."""
    names: set[str] = field(default_factory=set)
    """The plain names of the functions that changed, came or went."""
    gone: set[str] = field(default_factory=set)
    come: set[str] = field(default_factory=set)
    """Of those names, the ones that only the old code has, and the ones that only the new code has."""
    differs: bool = False
    """Something changed besides comments, layout and documentation."""


def changed_code(changes: Sequence[FileChange], generated: Collection[str] = ()) -> ChangedCode:
    """Find the lines and functions that really changed. A function that only moved has not."""
    found, readable = ChangedCode(), list[tuple[FileChange, Language, str, str]]()
    for change in changes:
        path, data, language = change.path, change.new or b"", language_of(change.path)
        if is_documentation(path) or is_auxiliary(path) or is_build_settings(path):
            found.differs |= not is_documentation(path)
        elif path in generated or not is_source(path, data or change.old or b""):
            found.data.append(path)
        elif language and not change.link and not is_binary(data) and len(readable) < MAX_FILES:
            readable.append((change, language, decode(change.old or b""), decode(data)))
        else:
            found.unread |= {path: 0} if data else {}
            found.differs = True
    before = {change.path: language.functions(old) for change, language, old, _ in readable}
    old_shapes = {(each.name, each.shape) for functions in before.values() for each in functions}
    new_shapes = set()
    for change, language, old, new in readable:
        if language.shape(old) == language.shape(new):
            new_shapes |= {(each.name, each.shape) for each in before[change.path]}
            continue
        found.differs = True
        functions = language.functions(new)
        if line := _first_unread(language, old, new, functions):
            found.unread[change.path] = line
        new_shapes |= {(each.name, each.shape) for each in functions}
        changed = [each for each in functions if (each.name, each.shape) not in old_shapes and each.body]
        same = {line for each in functions if (each.name, each.shape) in old_shapes for line in each.body}
        lines = frozenset(language.changed_lines(old, new) - same)
        if change.new and (lines or changed):
            found.files.append(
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
    found.names = {name.rpartition(".")[2] for name, _ in old_shapes ^ new_shapes}
    had, has = ({name.rpartition(".")[2] for name, _ in each} for each in (old_shapes, new_shapes))
    found.gone, found.come = had - has, has - had
    found.differs |= bool(found.data)
    return found


def _first_unread(language: Language, old: str, new: str, functions: Sequence[Function]) -> int:
    """Find the first changed line that does not parse, or return 0."""
    if not (unread := language.unread_lines(new)):
        return 0
    rows, bodies = new.split("\n"), {line for each in functions for line in each.body}
    known = Counter(row.strip() for row in old.split("\n"))
    gained = Counter(row.strip() for row in rows) - known
    # A lone unknown spot in a function hides nothing from coverage.
    hiding = [line for line in sorted(unread) if line not in bodies or {line - 1, line + 1} & unread]
    whole = len(unread) == len(rows)
    return next((line for line in hiding if rows[line - 1].strip() in gained.keys() - {""}), int(whole))
