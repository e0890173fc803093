"""Following a command into the Makefile, package scripts and shell scripts that it runs."""

from contextlib import suppress

from doggedly.base.encoding import decode
from doggedly.git.repository import Repository
from doggedly.judge import configs
from doggedly.testrun import makefiles, shell

_MAKEFILES = ("GNUmakefile", "makefile", "Makefile", "justfile")
_MAX_DEPTH = 4
_MAX_SCRIPT = 20_000
_MAX_PARTS = 30


async def expand(repository: Repository, commit: str, command: str) -> str:
    """`command` and, on further lines, the commands behind it: what protection needs as its `command`."""
    parts = [command]
    for _ in range(_MAX_DEPTH):
        known = "\n".join(parts)
        files = await repository.read(commit, [*_MAKEFILES, "package.json", *shell.scripts(known)])
        behind = [_behind(path, decode(data), known)[:_MAX_SCRIPT] for path, data in sorted(files.items())]
        new = [part for part in behind if part and part not in parts]
        if not new:
            break
        parts = (parts + new)[:_MAX_PARTS]
    return "\n".join(parts)


def _behind(path: str, text: str, command: str) -> str:
    if path in _MAKEFILES:
        return makefiles.recipes(text, command)
    if path == "package.json":
        with suppress(ValueError, RecursionError):
            return "\n".join(sorted(configs.reached_scripts(text, command).values()))
    first = text.partition("\n")[0]
    is_shell = path.endswith(".sh") or (first.startswith("#!") and "sh" in first)
    return text if is_shell else ""
