"""Applying a reply in the `whole` format."""

from collections.abc import Sequence

from doggedly.core.document import decode
from doggedly.core.errors import ToolError
from doggedly.core.ports.workspace import Repository
from doggedly.core.text import one_line
from doggedly.editing import edits, file_labels, fragments, partial_reads, whole_format
from doggedly.editing.elision import refuse_elision
from doggedly.editing.locations import check_new, open_to_models, refuse_ignored
from doggedly.editing.unmasking import unmasked


async def apply_whole(
    repository: Repository, commit: str, text: str, *, expected: Sequence[str], guarded: bool = True
) -> str:
    """The commit with every file of the reply written, or ToolError and none of them.

    `expected` names the files that the model was shown or asked for. A run that was recorded before
    ignored files and blind cuts were refused is not `guarded`.
    """
    origin = str(repository.path) if repository.path else None
    blocks, doomed = whole_format.parse(text, expected)
    if len(expected) > 1 and not doomed and not any(block.path or block.mentioned for block in blocks):
        expected = _recognised(blocks, await repository.read(commit, expected)) or expected
    given = whole_format.parse_files(text, expected=expected)
    contents = {open_to_models(path, origin): content for path, content in given.items()}
    deleted = [open_to_models(path, origin) for path in doomed]
    previous = await repository.read(commit, [*contents, *deleted])
    if missing := [path for path in deleted if path not in previous]:
        raise ToolError(f"There is no file {missing[0]} to delete.")
    if new := [path for path in contents if path not in previous]:
        check_new(new, set(await repository.files(commit)).difference(deleted))
        refuse_ignored(await repository.ignored(commit, new) if guarded else [])
    files: dict[str, bytes | None] = dict.fromkeys(deleted)
    for path, content in contents.items():
        elsewhere = "".join(other for name, other in contents.items() if name != path)
        try:
            content = await unmasked(repository, [commit], previous.get(path), content)
            if path in previous and path not in deleted:
                content = _completed(path, decode(previous[path]), content, elsewhere)
                if guarded and partial_reads.is_blind_cut(decode(previous[path]), content + elsewhere):
                    raise _left_out(path, "over half of its text")
            data = _rewritten(path, previous.get(path), content)
        except ToolError as error:
            raise ToolError(f"{path}: {error}") from None
        files.pop(path, None)
        if data != previous.get(path):
            files[path] = data
    if not files:
        raise ToolError("The reply changes nothing: each file is as it already was.")
    return await repository.write(commit, files)


def _rewritten(path: str, previous: bytes | None, content: str) -> bytes:
    old = decode(previous or b"")
    first = old.partition("\n")[0]
    # The file's own first line may be the comment that was taken for its label.
    if file_labels.in_comment(first, [path]) == path and not content.startswith(first):
        content = first + ("\n\n" if old.startswith(f"{first}\n\n") else "\n") + content
    if previous is not None and _trimmed(old) == _trimmed(content):
        return previous
    return edits.rewrite(previous, content)


def _completed(path: str, old: str, content: str, elsewhere: str) -> str:
    """A part of a file must never take the place of the whole."""
    refuse_elision(old, content)
    lost = fragments.left_out(old, content, elsewhere)
    python = path.endswith(".py")
    if not lost:
        return (python and fragments.leans_on(old, content) and fragments.merge(old, content)) or content
    merged = fragments.merge(old, content) if python else None
    if merged is None or merged == old:
        raise _left_out(path, one_line(", ".join(lost)))
    return merged


def _left_out(path: str, what: str) -> ToolError:
    return ToolError(
        f"the block leaves out most of the file ({what}). Send the whole file. "
        f"If all that is meant to go, put the line `DELETE {path}` before it."
    )


def _trimmed(text: str) -> list[str]:
    """Models repeat files that they did not mean to change, with other spaces at the ends."""
    return [line.rstrip() for line in text.strip("\n").split("\n")]


def _recognised(blocks: list[whole_format.Block], files: dict[str, bytes]) -> list[str]:
    """The one file of which the unnamed blocks hold a changed copy, or a changed function."""
    found = []
    for path, data in files.items():
        text = decode(data)
        lines = set(_trimmed(text)) - {""}
        for block in blocks:
            shared = lines.intersection(_trimmed(block.content))
            alike = len(shared) >= len(lines) / 2 > 0 or any(line.startswith("def ") for line in shared)
            if alike and "\n".join(_trimmed(block.content)) not in "\n".join(_trimmed(text)):
                found.append(path)
    return found[:1] if len(set(found)) == 1 else []
