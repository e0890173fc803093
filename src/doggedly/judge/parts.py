"""A change in its parts, and the commits that mix old tests with new code and new tests with old code."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from doggedly.core.document import decode, load
from doggedly.core.ports.workspace import Change, Repository
from doggedly.languages import language_of
from doggedly.proof import protection


@dataclass(frozen=True, kw_only=True)
class Parts:
    base: str
    head: str
    tests: list[Change]
    """With their fixtures and data."""
    settings: list[Change]
    code: list[Change]
    """All the rest. It may have tests inside it."""
    settings_notes: list[str]

    @property
    def all(self) -> list[Change]:
        return [*self.tests, *self.settings, *self.code]


async def split(
    repository: Repository, base: str, head: str, *, known: Collection[str], command: str
) -> Parts:
    """`known` are the files in which the suite found tests."""
    parts = Parts(base=base, head=head, tests=[], settings=[], code=[], settings_notes=[])
    changes = await repository.changes(base, head)
    tests = protection.test_files(changes, known)
    for change in changes:
        if note := protection.settings_note(change, command):
            parts.settings.append(change)
            parts.settings_notes.append(note)
        else:
            (parts.tests if change.path in tests else parts.code).append(change)
    return parts


async def old_tests_on_new_code(repository: Repository, parts: Parts, *, settings: bool = True) -> str:
    """New data stays: old tests do not read it, and the new code may."""
    undone = [change.path for change in parts.tests if change.old is not None or protection.acts(change)]
    undone += [change.path for change in parts.settings if settings]
    commit = await repository.restore(parts.head, parts.base, undone) if undone else parts.head
    return await with_inline_tests(
        repository, commit, [(each.path, each.new, each.old) for each in parts.code]
    )


async def new_tests_on_old_code(repository: Repository, parts: Parts) -> str:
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
