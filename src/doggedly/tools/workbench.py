"""Reading, searching and changing a commit. Only `run` needs files on disk, so a replay is always safe."""

import posixpath
from difflib import get_close_matches

from doggedly.core.context import Context
from doggedly.core.document import decode, is_binary
from doggedly.core.errors import ToolError
from doggedly.core.ports.sandbox import Completed, Environment
from doggedly.core.ports.workspace import Repository
from doggedly.core.run import Json
from doggedly.core.sensitive_paths import is_secret
from doggedly.core.text import clip, plural, printable, storable
from doggedly.editing import edits
from doggedly.editing.locations import check_new, open_to_models
from doggedly.proof.paths import in_test_folder
from doggedly.retrieval import redaction

_READ_CHARS = 24_000
_RUN_CHARS = 8_000
_MAX_LINE = 2_000
_MAX_MATCHES = 100
_MATCH_CHARS = 200
_MAX_ENTRIES = 200
_MAX_COMMAND = 100_000
_USUAL_TIMEOUT = 120


class Workbench:
    def __init__(self, context: Context, kit: Json) -> None:
        self._commit: str = kit["commit"]
        self._context = context
        self._kit = dict(kit)
        self._environment: Environment = kit.get("environment") or {}

    @property
    def kit(self) -> Json:
        return {**self._kit, "commit": self._commit}

    async def read_file(self, path: str, start: int = 1, end: int = 0) -> str:
        path = self._path(path)
        data = await self._read(path)
        if data is None:
            return _listing(path, await (await self._repository()).files(self._commit))
        if is_binary(data):
            raise ToolError(f"{path} is binary, {plural(len(data), 'byte')}.")
        return storable(_excerpt(decode(data), max(start, 1), end)) if data else "(an empty file)"

    async def search(self, pattern: str, path: str = "") -> str:
        if not pattern or "\0" in pattern:
            raise ToolError("`pattern` must be a regular expression, without NUL characters.")
        repository = await self._repository()
        found = await repository.search(self._commit, pattern, under=self._path(path), limit=_MAX_MATCHES + 1)
        lines = [
            f"{file}:{row}: {line.strip()[:_MATCH_CHARS]}"
            for file, row, line in found[:_MAX_MATCHES]
            if not is_secret(file)
        ]
        if len(found) > _MAX_MATCHES:
            lines.append("[There are more. Narrow the pattern, or give a path.]")
        return storable("\n".join(lines)) or "No matches."

    async def edit_file(self, path: str, old: str, new: str) -> str:
        path = self._path(path)
        data = await self._read(path)
        if data is None and not old:
            return await self.write_file(path, new)
        if data is None:
            raise _absent(path, await (await self._repository()).files(self._commit))
        await self._write(path, edits.replace(data, old, new))
        return f"Edited {path}."

    async def write_file(self, path: str, content: str) -> str:
        path = self._path(path)
        previous = await self._read(path)
        if previous is None:
            check_new([path], await (await self._repository()).files(self._commit))
        data = edits.rewrite(previous, content)
        if data == previous:
            return f"{path} already holds that."
        await self._write(path, data)
        kept = decode(data).rstrip("\n") != content.replace("\r\n", "\n").rstrip("\n")
        return f"Wrote {path}." + (
            " Its tabs and trailing spaces were kept; write it again to drop them." * kept
        )

    async def run(self, command: str, timeout: int = 0) -> str:
        """Committed secrets are swapped for stand-ins meanwhile. Tests' own keys stay, and are redacted."""
        if not command.strip() or len(command) > _MAX_COMMAND or storable(command) != command:
            raise ToolError(f"`command` must be plain text of 1 to {_MAX_COMMAND:,} characters.")
        seconds = min(timeout if timeout > 0 else _USUAL_TIMEOUT, self._context.settings.command_timeout)
        repository = await self._repository()
        if "secrets" not in self._kit:  # kept, so that only the first command lists the whole tree
            self._kit["secrets"] = list(await redaction.read_secrets(repository, self._commit))
        private = await repository.read(self._commit, self._kit["secrets"])
        swapped = {
            path: redaction.stand_in(data) for path, data in private.items() if not in_test_folder(path)
        }
        start = await repository.write(self._commit, swapped) if swapped else self._commit
        tree = await repository.tree(self._kit["tree"], start)
        sandbox = self._context.services.sandbox
        completed = await sandbox.run(command, tree.path, self._environment, timeout=seconds)
        end = await tree.commit()
        if end != start:
            self._commit = await repository.restore(end, self._commit, list(swapped)) if swapped else end
        if swapped:
            await repository.tree(self._kit["tree"], self._commit)
        return _outcome(completed, redaction.redact(completed.output, private))

    def _path(self, path: str) -> str:
        return open_to_models(path, self._environment.get("origin") or self._kit.get("repo"))

    async def _repository(self) -> Repository:
        return await self._context.services.repository(self._kit.get("repo"))

    async def _read(self, path: str) -> bytes | None:
        return (await (await self._repository()).read(self._commit, [path])).get(path) if path else None

    async def _write(self, path: str, data: bytes) -> None:
        self._commit = await (await self._repository()).write(self._commit, {path: data})


def _excerpt(text: str, start: int, end: int) -> str:
    lines = text.removesuffix("\n").split("\n")
    if start > len(lines) or 0 < end < start:
        raise ToolError(f"That range is empty. The file has {plural(len(lines), 'line')}.")
    shown, size = [], 0
    for line in lines[start - 1 : end if end > 0 else None]:
        shown.append(line if len(line) <= _MAX_LINE else f"{line[:_MAX_LINE]}[... the line goes on]")
        size += len(shown[-1]) + 1
        if size > _READ_CHARS:
            break
    whole = len(shown) == len(lines)
    heading = "" if whole else f"[Lines {start} to {start + len(shown) - 1} of {len(lines)}]\n"
    return heading + "\n".join(shown)


def _listing(folder: str, files: list[str]) -> str:
    prefix = f"{folder}/" if folder else ""
    below = (path.removeprefix(prefix).partition("/") for path in files if path.startswith(prefix))
    entries = sorted({name + slash for name, slash, _ in below})
    if folder and not entries:
        raise _absent(folder, files)
    more = [f"[and {len(entries) - _MAX_ENTRIES:,} more]"] if len(entries) > _MAX_ENTRIES else []
    return storable("\n".join(entries[:_MAX_ENTRIES] + more)) or "(no files yet)"


def _absent(path: str, files: list[str]) -> ToolError:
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


def _outcome(completed: Completed, output: str) -> str:
    verdict = "Timed out." if completed.timed_out else f"Exit code {completed.exit_code}."
    return f"{verdict}\n{clip(printable(output).strip(), _RUN_CHARS)}".strip()
