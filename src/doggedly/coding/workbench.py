"""Reading, searching and changing a commit. Only `run` needs files on disk, so a replay is always safe."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches, unified_diff

from doggedly.base.encoding import decode, is_binary
from doggedly.base.errors import ToolError
from doggedly.base.secrets import MASK, is_secret_file, stand_in
from doggedly.base.text import Json, clip, first_few, one_line, plural, printable, storable
from doggedly.coding.editing import edits, guards
from doggedly.coding.editing.guards import (
    check_new,
    open_to_models,
    refuse_ignored,
    refuse_secrets,
    stopped_parsing,
    unmasked,
)
from doggedly.ecosystems import language_of
from doggedly.git.changes import LargeFile
from doggedly.git.loose_files import LooseFiles
from doggedly.git.repository import Repository
from doggedly.judge.paths import in_test_folder
from doggedly.runtime.context import Context
from doggedly.sandbox.environment import Completed, Environment
from doggedly.tools.tool import RESULT_CHARS

MAX_LINE = 2_000
MAX_MATCHES = 100

_MATCH_CHARS = 200
_MAX_ENTRIES = 200
_DIFF_LINES = 12
_MAX_COMPARED = 5_000
_NOTICE_CHARS = 120  # kept free for what a result says about itself

_MAX_NAMED = 20

_READ_CHARS = 24_000
_RUN_CHARS = 8_000
_MAX_COMMAND = 100_000
_USUAL_TIMEOUT = 120
_MAX_COMMITS = 20
_MAX_REMEMBERED = 200
_SUPPLIED = "[Not in git: tests get it as it is, and it cannot be changed.]\n"
_LEFT_OUT = "[Not part of the change: a command made it, and tests do not get it.]\n"


# Formatting a tool's result within `room` characters, saying how much of the whole it shows.


@dataclass(frozen=True)
class Excerpt:
    text: str
    rows: range
    """The lines that it shows, from 0. Those longer than MAX_LINE are cut."""


def format_file(text: str, start: int, end: int, room: int) -> Excerpt:
    lines = text.removesuffix("\n").split("\n")
    if start > len(lines) or 0 < end < start:
        raise ToolError(f"That range is empty. The file has {plural(len(lines), 'line')}.")
    wanted = lines[start - 1 : end if end > 0 else None]
    shown = _fitting((_cut(line, MAX_LINE) for line in wanted), room)
    rows = range(start - 1, start - 1 + len(shown))
    if not shown:
        raise ToolError("There is no room for that line beside your other calls. Ask for it alone.")
    if len(shown) == len(lines):
        return Excerpt("\n".join(shown), rows)
    more = [f"[There is no room for more. Read on with start={rows.stop + 1}.]"] * (len(shown) < len(wanted))
    return Excerpt("\n".join([f"[Lines {start} to {rows.stop} of {len(lines)}]", *shown, *more]), rows)


def format_folder(folder: str, files: list[str], others: Sequence[str], room: int) -> str:
    """List a folder's entries. `others` are names in the folder that the commit lacks."""
    prefix = f"{folder}/" if folder else ""
    below = (path.removeprefix(prefix).partition("/") for path in files if path.startswith(prefix))
    committed = {name + slash for name, slash, _ in below}
    entries = sorted(committed) + [f"{name} (not in git)" for name in sorted(set(others) - committed)]
    if folder and not entries:
        raise missing_file_error(folder, files)
    shown = _fitting(entries[:_MAX_ENTRIES], room)
    more = [f"[and {len(entries) - len(shown):,} more]"] * (len(shown) < len(entries))
    return storable("\n".join(shown + more)) or "(no files yet)"


def format_matches(matches: Sequence[tuple[str, int, str]], room: int, *, all_found: bool) -> str:
    lines = [f"{path}:{row}: {_cut(line.strip(), _MATCH_CHARS)}" for path, row, line in matches]
    shown = _fitting(lines[:MAX_MATCHES], room)
    if len(shown) < len(lines) or not all_found:
        shown.append("[There are more. Narrow the pattern, or give a path.]")
    return storable("\n".join(shown)) or "No matches."


def format_change(path: str, old: str | None, new: str) -> str:
    """Summarise an edit for the run's log, as a heading and the first few lines that differ."""
    before, after = (text.removesuffix("\n").split("\n") if text else [] for text in (old, new))
    # Comparing is quadratic at worst, and most edits leave both ends alone.
    head = _common_prefix_length(before, after)
    tail = _common_prefix_length(before[head:][::-1], after[head:][::-1])
    before, after = before[head : len(before) - tail], after[head : len(after) - tail]
    if len(before) + len(after) > _MAX_COMPARED:
        changed = [*(f"-{line}" for line in before), *(f"+{line}" for line in after)]
    else:
        changed = [line for line in list(unified_diff(before, after, n=0))[2:] if line[0] in "+-"]
    added = sum(line[0] == "+" for line in changed)
    counts = f"+{added:,} -{len(changed) - added:,}"
    lines = [f"{'Created' if old is None else 'Edited'} {one_line(path, 200)} ({counts})"]
    lines += [line if len(line) <= 120 else f"{line[:119]}…" for line in changed[:_DIFF_LINES]]
    if len(changed) > _DIFF_LINES:
        lines.append(f"… and {plural(len(changed) - _DIFF_LINES, 'more line')}")
    return printable("\n".join(lines))


def missing_file_error(path: str, files: list[str]) -> ToolError:
    if path in files:
        return ToolError(f"{path} is a link or a submodule. Use the file that it leads to.")
    if not path or any(other.startswith(f"{path}/") for other in files):
        return ToolError(f"{path or '.'} is a folder. Name a file.")
    folder, name = posixpath.split(path)
    close = [other for other in files if posixpath.basename(other) == name][:3]
    close = close or get_close_matches(
        path, [other for other in files if other.startswith(folder)][:2000], n=1
    )
    return ToolError(f"There is no {path}." + (f" Did you mean {' or '.join(close)}?" if close else ""))


def _common_prefix_length(one: list[str], other: list[str]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((row for row, (left, right) in pairs if left != right), min(len(one), len(other)))


def _cut(line: str, limit: int) -> str:
    return line if len(line) <= limit else f"{line[:limit]}[... the line goes on]"


def _fitting(lines: Iterable[str], room: int) -> list[str]:
    shown = []
    for line in lines:
        room -= len(line) + 1
        if room < _NOTICE_CHARS:
            break
        shown.append(line)
    return shown


class Reads:
    """Tracks which lines of each file a model has been shown.

    A file has its reads as `[commit, first row, end row]`, oldest first, or none once it is all known.
    """

    def __init__(self, saved: Json) -> None:
        self.saved: Json = dict(saved)

    def note(self, path: str, commit: str, text: str, rows: range) -> None:
        lines = text.removesuffix("\n").split("\n")
        if len(rows) == len(lines) and max(map(len, lines)) <= MAX_LINE:
            self.saved[path] = []
        elif self.saved.get(path) != []:
            self.saved[path] = [*self.saved.get(path, ()), [commit, rows.start, rows.stop]]

    def wrote(self, path: str) -> None:
        self.saved[path] = []

    async def note_cut(self, repository: Repository, commit: str, command: str, shown: str) -> None:
        """Record the lines shown when a command such as `cat` printed a file and the middle was cut out."""
        words = dict.fromkeys(map(posixpath.normpath, re.findall(r"""[^\s'";&|<>()]+""", command)))
        printed = set(shown.split("\n"))
        for path, data in (await repository.read(commit, list(words)[:_MAX_NAMED])).items():
            text = "" if is_binary(data) else decode(data)
            lines = text.split("\n")
            head = next((row for row, line in enumerate(lines) if line not in printed), len(lines))
            if "".join(lines[:head]).strip():
                self.note(path, commit, text, range(head))

    async def unseen_loss(self, repository: Repository, path: str, old: str, new: str) -> str | None:
        """Describe the lines that `new` drops from `old` and that the model was never shown."""
        if path not in self.saved and guards.is_blind_cut(old, new):
            return "over half of its text, which you have not read"
        rows_of: dict[str, set[int]] = {}
        for commit, start, stop in self.saved.get(path, ()):
            text = decode((await repository.read(commit, [path]))[path])
            rows_of.setdefault(text, set()).update(range(start, stop))
        shown = [
            line
            for text, rows in rows_of.items()
            for row, line in enumerate(text.split("\n"))
            if row in rows and len(line) <= MAX_LINE
        ]
        lost = guards.unseen_loss(old, new, read=next(iter(rows_of), ""), shown=shown)
        return f"{plural(lost, 'line')} that you have not been shown" if lost else None


class Workbench:
    """Runs a role's tools on a commit. Its kit holds the new commit and the paths `left_out` of it."""

    def __init__(self, context: Context, kit: Json) -> None:
        self._commit: str = kit["commit"]
        self._context = context
        self._kit = dict(kit)
        self._environment: Environment = kit.get("environment") or {}
        self._reads = Reads(kit.get("partly_read") or {})

    @property
    def kit(self) -> Json:
        reads = self._reads.saved
        known = {"partly_read": reads} if reads or "partly_read" in self._kit else {}
        return {**self._kit, "commit": self._commit, **known}

    async def read_file(self, path: str, start: int = 1, end: int = 0) -> str:
        path = self._path(path)
        data, notice = _readable(path, await self._read(path)), ""
        if data is None:
            loose = await self._loose()
            for files, notice in loose:  # noqa: B007
                if (data := await files.read(path)) is not None:
                    break
            else:
                others = [name for files, _ in loose for name in await files.names(path)]
                return format_folder(path, await self._files(), others, _room(_READ_CHARS))
        if is_binary(data):
            raise ToolError(f"{path} is binary, {plural(len(data), 'byte')}.")
        if not data:
            return f"{notice}(an empty file)"
        text = decode(data)
        excerpt = format_file(text, max(start, 1), end, _room(_READ_CHARS) - len(notice))
        if not notice:
            self._reads.note(path, self._commit, text, excerpt.rows)
        return notice + storable(excerpt.text)

    async def search(self, pattern: str, path: str = "") -> str:
        if not pattern or "\0" in pattern:
            raise ToolError("`pattern` must be a regular expression, without NUL characters.")
        under, limit = self._path(path), MAX_MATCHES + 1
        found = await (await self._repository()).search(self._commit, pattern, under=under, limit=limit)
        for files, _ in await self._loose():
            if len(found) < limit:
                found += await files.search(pattern, under=under, limit=limit - len(found))
        matches = [match for match in found if not is_secret_file(match[0])]
        unread = await (await self._repository()).unsearched(self._commit, under=under)
        notice = f"\n[Not searched, being too large or in UTF-16: {_listed(unread)}.]" if unread else ""
        room = _room(_READ_CHARS) - len(notice)
        return format_matches(matches, room, all_found=len(found) < limit) + notice

    async def history(self, path: str = "") -> str:
        repository = await self._repository()
        entries = await repository.log(self._commit, path=self._path(path), limit=_MAX_COMMITS + 1)
        lines = [f"{entry.id[:10]} {entry.date} {entry.author}: {entry.subject}" for entry in entries]
        if len(lines) > _MAX_COMMITS:
            lines[-1] = f"[These are the newest {_MAX_COMMITS} commits. There are more.]"
        return "\n".join(lines) or "No commit has changed that."

    async def edit_file(self, path: str, old: str, new: str) -> str:
        path = self._path(path)
        data = _readable(path, await self._read(path))
        if data is None:
            await self._require_new(path, creating=not old)
        if data is None and old:
            raise missing_file_error(path, await self._files())
        old, new = await self._unmasked(data, old), await self._unmasked(data, new)
        edited = edits.rewrite(None, new) if data is None else edits.replace(data, old, new)
        dropped = await self._write("edit_file", path, data, edited)
        return f"{'Wrote' if data is None else 'Edited'} {path}.{dropped}"

    async def write_file(self, path: str, content: str) -> str:
        path = self._path(path)
        previous = _readable(path, await self._read(path))
        if previous is None:
            await self._require_new(path, creating=True)
        content = await self._unmasked(previous, content)
        data = edits.rewrite(previous, content)
        if data == previous:
            await self._context.emit("tool", f"Left {path} as it was", tool="write_file", ok=True)
            return f"{path} already holds that."
        text = decode(data)
        if loss := await self._unseen_loss(path, previous, data):
            raise ToolError(
                f"Not written: {path} would lose {loss}. Change it with `edit_file`, or read the rest first. "
                "To replace it on purpose, delete it with `run` first."
            )
        dropped = await self._write("write_file", path, previous, data)
        self._reads.wrote(path)
        kept = text.rstrip("\n") != content.replace("\r\n", "\n").rstrip("\n")
        spaces = " Its tabs and trailing spaces were kept; write it again to drop them." * kept
        return f"Wrote {path}.{spaces}{dropped}"

    async def run(self, command: str, timeout: int = 0) -> str:
        """Run a command, with stand-ins for committed secrets. Tests' own keys stay, and are masked."""
        if not command.strip() or len(command) > _MAX_COMMAND or storable(command) != command:
            raise ToolError(f"`command` must be plain text of 1 to {_MAX_COMMAND:,} characters.")
        seconds = min(timeout if timeout > 0 else _USUAL_TIMEOUT, self._context.settings.command_timeout)
        repository, before = await self._repository(), self._commit
        if "secrets" not in self._kit:  # kept, so that only the first command lists the whole tree
            self._kit["secrets"] = list(filter(is_secret_file, await repository.files(before)))
        private = await repository.read(before, self._kit["secrets"])
        for data in private.values():
            repository.secrets.add_file(data, "secret")
        swapped = {
            path: stand_in(data, "secret") for path, data in private.items() if not in_test_folder(path)
        }
        start = await repository.write(before, swapped) if swapped else before
        tree = await repository.tree(self._kit["tree"], start)
        sandbox = self._context.services.sandbox
        completed = await sandbox.run(command, tree.path, self._environment, timeout=seconds)
        end = await tree.commit()
        if end != start:
            self._commit = await repository.restore(end, before, list(swapped)) if swapped else end
        left_out, undone = tree.left_out, await self._take_out_masks(before)
        if self._commit != end:
            await repository.tree(self._kit["tree"], self._commit)
        remarks = undone + await self._remarks(command, before, left_out)
        output = printable(completed.output)
        room = max(min(_RUN_CHARS, RESULT_CHARS.get() - len(remarks) - 100), 100)
        if len(output) > room:
            await self._reads.note_cut(repository, before, command, clip(output, room))
        return _outcome(completed, output, room) + remarks

    async def _unmasked(self, previous: bytes | None, text: str, commit: str | None = None) -> str:
        commits = filter(None, [commit or self._commit, self._environment.get("base")])
        return await unmasked(await self._repository(), list(commits), previous, text)

    async def _take_out_masks(self, before: str) -> str:
        """Unmask what a command wrote. If that fails, or it wrote a secret, restore the file."""
        repository, undone = await self._repository(), defaultdict(list)
        for change in await repository.changes(before, self._commit):
            if change.link or not change.new:
                continue
            text = change.new.decode(errors="surrogateescape")
            try:
                await refuse_secrets(repository, before, change.old, text)
                if MASK in text:
                    data = (await self._unmasked(change.old, text, before)).encode(errors="surrogateescape")
                    self._commit = await repository.write(self._commit, {change.path: data})
            except ToolError as error:
                self._commit = await repository.restore(self._commit, before, [change.path])
                undone[str(error)].append(change.path)
        return "".join(
            f"\n[The change to {_listed(paths)} was undone. {why}]" for why, paths in undone.items()
        )

    async def _remarks(self, command: str, before: str, left_out: Sequence[str]) -> str:
        """What a command did to the files that its author may not expect."""
        changes = await (await self._repository()).changes(before, self._commit)
        new = [change.path for change in changes if change.old is None]
        self._note_added(new)
        fresh = self._remember("left_out", left_out)
        remarks = await self._drop_ignored([change.path for change in changes])
        if fresh:
            remarks += (
                f"\n[Left out of the change, so tests will not get them: {_listed(fresh)}. Git ignores them, "
                "or they look like by-products. To keep a by-product, create it with `write_file` first.]"
            )
        if unnamed := [path for path in new if path.rpartition("/")[2] not in command]:
            remarks += f"\n[New files, now in the change: {_listed(unnamed)}. Delete any that do not belong.]"
        faults = []
        for change in (change for change in changes[:_MAX_REMEMBERED] if not change.link):
            if fault := stopped_parsing(change.path, change.old, change.new):
                faults.append(f"{fault} Mend it.")
            if self._reads.saved.get(change.path) and (
                loss := await self._unseen_loss(change.path, change.old, change.new)
            ):
                faults.append(f"{change.path} has lost {loss}. Unless you meant that, put them back.")
        return remarks + "".join(f"\n[{printable(fault)}]" for fault in faults[:5])

    async def _unseen_loss(self, path: str, old: bytes | None, new: bytes | None) -> str | None:
        if not old or new is None or is_binary(old):
            return None
        return await self._reads.unseen_loss(await self._repository(), path, decode(old), decode(new))

    async def _drop_ignored(self, changed: Sequence[str]) -> str:
        """Remove from the change the files that this turn added and that a later .gitignore covers."""
        if not self._kit.get("added") or not any(f"/{path}".endswith("/.gitignore") for path in changed):
            return ""
        repository = await self._repository()
        present = await repository.read(self._commit, self._kit["added"])
        if not (ignored := await repository.ignored(self._commit, list(present))):
            return ""
        self._commit = await repository.write(self._commit, dict.fromkeys(ignored))
        self._remember("left_out", ignored)
        return f"\n[Now ignored by git, and so removed from the change: {_listed(ignored)}.]"

    def _note_added(self, paths: Sequence[str]) -> None:
        self._remember("added", paths)
        if left_out := self._kit.get("left_out"):
            taken = {path[: end.end()] for path in paths for end in re.finditer("/|$", path)}
            self._kit["left_out"] = [path for path in left_out if path not in taken]

    def _remember(self, key: str, paths: Sequence[str]) -> list[str]:
        """Adds to a list in the kit, and returns what it lacked."""
        known = self._kit.get(key, [])
        if fresh := [path for path in map(storable, paths) if path not in known]:
            self._kit[key] = [*known, *fresh][:_MAX_REMEMBERED]
        return fresh

    async def _require_new(self, path: str, *, creating: bool) -> None:
        repository = await self._repository()
        if (await self._loose())[0][0].holds(path):
            raise ToolError(f"{path} is not in git, and cannot be changed. Change what it is made from.")
        if not creating:
            return
        check_new([path], await self._files())
        if await repository.ignored(self._commit, [path]):
            self._remember("left_out", [path])
            refuse_ignored([path])

    async def _write(self, tool: str, path: str, old: bytes | None, new: bytes) -> str:
        # Code may be newer than our parser, so only the project's own tools can refuse it.
        if (fault := stopped_parsing(path, old, new)) and not language_of(path):
            raise ToolError(
                f"Nothing was changed: after that, {fault} Make the whole change in one call. "
                "If its syntax is right and only unknown to this check, make it with `run`."
            )
        self._commit = await (await self._repository()).write(self._commit, {path: new})
        if old is None:
            self._note_added([path])
        before = None if old is None else "" if is_binary(old) else decode(old)
        diff = format_change(path, before, decode(new))
        await self._context.emit("tool", diff, tool=tool, ok=True, path=path)
        doubt = (
            f"\n[{printable(fault)} Mend it, unless the syntax is only new to this check.]" if fault else ""
        )
        return await self._drop_ignored([path]) + doubt

    def _path(self, path: str) -> str:
        return open_to_models(path, self._environment.get("origin") or self._kit.get("repo"))

    async def _repository(self) -> Repository:
        return await self._context.services.repository(self._kit.get("repo"))

    async def _files(self) -> list[str]:
        return await (await self._repository()).files(self._commit)

    async def _read(self, path: str) -> bytes | None:
        return (await (await self._repository()).read(self._commit, [path])).get(path) if path else None

    async def _loose(self) -> list[tuple[LooseFiles, str]]:
        """The files outside the commit, each kind with what its reader is told."""
        repository, environment = await self._repository(), self._environment
        kinds = [(repository.supplied(environment), _SUPPLIED)]
        if paths := self._kit.get("left_out"):
            kinds.append((repository.left_in_tree(self._kit["tree"], paths), _LEFT_OUT))
        return kinds


def _readable(path: str, data: bytes | None) -> bytes | None:
    if isinstance(data, LargeFile):
        raise ToolError(f"{path} has {plural(data.size, 'byte')}, too many for this tool. Use `run`.")
    return data


def _room(usual: int) -> int:
    return min(usual, RESULT_CHARS.get())


def _listed(paths: Sequence[str]) -> str:
    return printable(first_few([one_line(path) for path in paths], 10))


def _outcome(completed: Completed, output: str, room: int) -> str:
    verdict = "Timed out." if completed.timed_out else f"Exit code {completed.exit_code}."
    # Only whole blank lines go from the start: the first line's indentation may be copied into an edit.
    body = re.sub(r"\A\s*\n", "", output.rstrip())
    return f"{verdict}\n{clip(body, room)}".rstrip()
