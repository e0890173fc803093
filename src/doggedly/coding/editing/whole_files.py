"""Applies a reply in the `whole` format, merging in files of which a model sent only some functions."""

import ast
import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from doggedly.base.encoding import decode
from doggedly.base.errors import ToolError
from doggedly.base.text import one_line
from doggedly.coding.editing import edits, guards, whole_format
from doggedly.coding.editing.edits import refuse_elision
from doggedly.coding.editing.guards import check_new, open_to_models, refuse_ignored, unmasked
from doggedly.coding.python_syntax import parse_python, shape, unbound
from doggedly.git.repository import Repository

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef

_DEFINED = re.compile(
    r"^[ \t]*(?:(?:export|default|pub|async) )*(?:def|class|function|func|fn) (?:\([^)\n]*\) )?(\w+)"
    r"|^[ \t]*(?:test|it)\(['\"`](.+?)['\"`]",
    re.MULTILINE,
)
_FEWEST_LOST = 3
_SHORTEST_FILE = 20


class _Splice(NamedTuple):
    start: int
    end: int
    lines: list[str]


class _Ambiguous(Exception):
    """There is more than one way to read the fragment."""


def left_out(old: str, new: str, elsewhere: str) -> list[str]:
    """The definitions that `new` lacks, if it lacks so much that it can hardly be the whole file.

    Those that have moved to `elsewhere` are not lost.
    """
    before, kept = ([a or b for a, b in _DEFINED.findall(text)] for text in (old, f"{new}\n{elsewhere}"))
    lost = sorted(set(before) - set(kept))
    was, now = (sum(bool(line.strip()) for line in text.split("\n")) for text in (old, new))
    most = len(lost) >= max(_FEWEST_LOST, len(set(before)) / 2)
    return lost if most and was >= _SHORTEST_FILE and now < was / 2 else []


def depends_on_old_names(old: str, new: str) -> bool:
    """Whether Python source uses a name that only the file it would replace provides."""
    tree = parse_python(old)
    provided = {name for node in tree.body for name in _bound(node)} if tree else set()
    return "import *" not in new and not provided.isdisjoint(unbound(new))


def merge(old: str, fragment: str) -> str | None:
    """Python source with the fragment's definitions put in their places, or None if there is any doubt."""
    fragment = textwrap.dedent(fragment)
    tree, part = parse_python(old), parse_python(fragment)
    if not tree or not part or not any(isinstance(node, Definition) for node in part.body):
        return None
    lines, given = old.split("\n"), fragment.split("\n")
    try:
        splices = [*_imports(tree, part, given), *_definitions(tree, part, given)]
    except _Ambiguous:
        return None
    splices.sort(key=lambda splice: splice[:2])
    for start, end, new in reversed(splices):
        lines[start:end] = new
    merged = "\n".join(lines)
    return merged if parse_python(merged) else None


def with_imports(source: str, imports: list[str]) -> str:
    """Python source with more import lines after its own."""
    tree, part = parse_python(source), parse_python("\n".join(imports))
    lines = source.split("\n")
    for start, end, new in reversed([*_imports(tree, part, imports)] if tree and part else []):
        lines[start:end] = new
    return "\n".join(lines)


def _span(node: ast.stmt) -> tuple[int, int]:
    first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
    return first - 1, node.end_lineno or node.lineno


def _bound(node: ast.stmt) -> set[str]:
    if isinstance(node, ast.If):
        return {name for inner in node.body for name in _bound(inner)}
    if isinstance(node, ast.Assign):
        return {target.id for target in node.targets if isinstance(target, ast.Name)}
    names = node.names if isinstance(node, ast.Import | ast.ImportFrom) else []
    return {node.name} if isinstance(node, Definition) else {a.asname or a.name for a in names}


def _imports(tree: ast.Module, part: ast.Module, given: list[str]) -> Iterator[_Splice]:
    known = {name for node in tree.body for name in _bound(node)}
    heading = tree.body[:1] if ast.get_docstring(tree) is not None else []
    for node in tree.body[len(heading) :]:
        if not isinstance(node, ast.Import | ast.ImportFrom):
            break
        heading.append(node)
    row = _span(heading[-1])[1] if heading else _span(tree.body[0])[0]
    for node in part.body:
        if isinstance(node, ast.Import | ast.ImportFrom) and _bound(node) - known:
            yield _Splice(row, row, given[slice(*_span(node))])


def _definitions(
    scope: ast.Module | ast.ClassDef, part: ast.Module | ast.ClassDef, given: list[str]
) -> Iterator[_Splice]:
    present = [node for node in scope.body if isinstance(node, Definition)]
    statements = {shape(node) for node in scope.body if isinstance(node, ast.Assign | ast.AnnAssign)}
    seen = set()
    for node in part.body:
        if isinstance(node, ast.Import | ast.ImportFrom | ast.Expr) or _is_main_guard(node):
            continue  # examples of use
        if not isinstance(node, Definition):
            if shape(node) not in statements:
                raise _Ambiguous
            continue
        matches = _same_named(node, scope)
        if len(matches) > 1 or node.name in seen or not present:
            raise _Ambiguous
        seen.add(node.name)
        target = matches[0] if matches else present[-1]
        if matches and isinstance(node, ast.ClassDef) and isinstance(target, ast.ClassDef):
            yield from _definitions(target, node, given)
            continue
        shift = target.col_offset - node.col_offset
        if shift < 0:
            raise _Ambiguous
        lines = [" " * shift + line if line.strip() else line for line in given[slice(*_span(node))]]
        start, end = _span(target)
        gap = [""] if target.col_offset else ["", ""]
        yield _Splice(start, end, lines) if matches else _Splice(end, end, gap + lines)


def _same_named(node: Definition, scope: ast.Module | ast.ClassDef) -> list[Definition]:
    """Find the definitions in `scope` that have this node's name. A method may come without its class."""
    first = [] if isinstance(node, ast.ClassDef) else [argument.arg for argument in node.args.args[:1]]
    loose_method = isinstance(scope, ast.Module) and first in (["self"], ["cls"])
    scopes = [owner for owner in scope.body if isinstance(owner, ast.ClassDef)] if loose_method else [scope]
    found = [
        old for owner in scopes for old in owner.body if isinstance(old, Definition) and old.name == node.name
    ]
    if loose_method and not found:
        raise _Ambiguous
    return found


def _is_main_guard(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and "__main__" in shape(node.test)


async def apply_whole(repository: Repository, commit: str, text: str, *, expected: Sequence[str]) -> str:
    """Commit every file of the reply, or raise ToolError and write none of them.

    `expected` names the files that the model was shown or asked for.
    """
    origin = str(repository.path) if repository.path else None
    blocks, to_delete = whole_format.parse(text, expected)
    if len(expected) > 1 and not to_delete and not any(block.path or block.mentioned for block in blocks):
        expected = _recognised(blocks, await repository.read(commit, expected)) or expected
    given = whole_format.parse_files(text, expected=expected)
    contents = {open_to_models(path, origin): content for path, content in given.items()}
    deleted = [open_to_models(path, origin) for path in to_delete]
    previous = await repository.read(commit, [*contents, *deleted])
    if missing := [path for path in deleted if path not in previous]:
        raise ToolError(f"There is no file {missing[0]} to delete.")
    if new := [path for path in contents if path not in previous]:
        check_new(new, set(await repository.files(commit)).difference(deleted))
        refuse_ignored(await repository.ignored(commit, new))
    files: dict[str, bytes | None] = dict.fromkeys(deleted)
    for path, content in contents.items():
        elsewhere = "".join(other for name, other in contents.items() if name != path)
        try:
            content = await unmasked(repository, [commit], previous.get(path), content)
            if path in previous and path not in deleted:
                content = _completed(path, decode(previous[path]), content, elsewhere)
                if guards.is_blind_cut(decode(previous[path]), content + elsewhere):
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
    if whole_format.in_comment(first, [path]) == path and not content.startswith(first):
        content = first + ("\n\n" if old.startswith(f"{first}\n\n") else "\n") + content
    if previous is not None and _trimmed(old) == _trimmed(content):
        return previous
    return edits.rewrite(previous, content)


def _completed(path: str, old: str, content: str, elsewhere: str) -> str:
    """Merge a fragment into the old file, or refuse it: a part must never replace the whole."""
    refuse_elision(old, content)
    lost = left_out(old, content, elsewhere)
    python = path.endswith(".py")
    if not lost:
        return (python and depends_on_old_names(old, content) and merge(old, content)) or content
    merged = merge(old, content) if python else None
    if merged is None or merged == old:
        raise _left_out(path, one_line(", ".join(lost)))
    return merged


def _left_out(path: str, what: str) -> ToolError:
    return ToolError(
        f"the block leaves out most of the file ({what}). Send the whole file. "
        f"If all that is meant to go, put the line `DELETE {path}` before it."
    )


def _trimmed(text: str) -> list[str]:
    """Split text into lines without trailing spaces, which models change in files that they only repeat."""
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
