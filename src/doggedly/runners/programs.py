"""Giving commands the programs that the user's shell would run, and no more of the host than those need."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from doggedly.core.errors import Broken
from doggedly.runners import version_managers
from doggedly.runners.provision import Provision, peek

_MAX_PROGRAMS = 200
_MAX_LINKS = 10
_INTERPRETERS = ("node", "ruby", "php", "perl")
_CALL = re.compile(
    r"(?m)(?:^|[;&|(`]|\b(?:exec|then|do|else|time|env|xargs) )[ \t]*(?:\w+=\S* +){0,9}"
    r"([\w/][\w./+-]*)(?=[\s;&|)`]|$)"
)
# These have rules of their own, in python_environment.py and toolchains.py.
_FOUND_ELSEWHERE = re.compile(r"python[\d.]*|pip3?|py\.?test|cargo|rustc|rustdoc")
# A prefix may also hold settings with credentials, and data.
_PARTS = ("bin", "sbin", "lib", "lib64", "libexec", "include", "share", "boot", "jmods", "release", "ssl")
_MORE_PARTS = ("pyvenv.cfg", "*-conda-*", "conf/*")


def provide_called(provision: Provision, script: str) -> None:
    """Whatever the script calls, and the project's own environment lacks."""
    names = [name for name in dict.fromkeys(_CALL.findall(script)) if not _FOUND_ELSEWHERE.fullmatch(name)]
    for name in names[:_MAX_PROGRAMS]:
        if "/" not in name and not shutil.which(name, path=os.pathsep.join(provision.path)):
            provide(provision, name)


def provide(provision: Provision, name: str, *, needed: bool = False) -> Path | None:
    """The real program. If it is `needed`, another one of that name is never used in silence."""
    found = locate(name, provision.working_folder)
    if found is None:
        return None
    rank, program = found
    if version_managers.is_shim(program) or program.resolve().name == "volta-shim":
        if needed:
            raise Broken(
                f"Cannot tell which `{name}` the version manager behind {program} would run here. Install "
                "the version that the project asks for, or put that version's own bin folder first on PATH."
            )
        return None
    # A folder such as fnm's is a link that lasts only as long as the shell.
    program = program.parent.resolve() / program.name
    provision.shell_path[str(program.parent)] = min(rank, provision.shell_path.get(str(program.parent), rank))
    share(provision, program)
    provision.watched.append(program)
    return program.resolve()


def locate(name: str, start: Path) -> tuple[int, Path] | None:
    """The place on PATH and the program, which is still a shim only if that could not be resolved."""
    for rank, folder in enumerate(os.get_exec_path()):
        if os.path.isabs(folder) and (found := shutil.which(name, path=folder)):
            program = Path(found)
            real = version_managers.resolve(program, start) if version_managers.is_shim(program) else None
            if real != program:
                return rank, real or program
    return None


def share(provision: Provision, program: Path) -> None:
    """With what it links to, and the interpreter that its first line names."""
    interpreter = re.match(r"#! *(/\S+)(?: +([\w.-]+))?", peek(program))
    hops = [*_hops(program), *(_hops(Path(interpreter[1])) if interpreter else [])]
    for hop in dict.fromkeys(hops):
        if not any(hop.is_relative_to(top) for top in provision.tops):
            for path in _installation(hop):
                provision.share(path)
    if interpreter and program.name not in _INTERPRETERS and interpreter[2] in _INTERPRETERS:
        provide(provision, interpreter[2])  # as in `#!/usr/bin/env node`


def _hops(path: Path) -> Iterator[Path]:
    for _ in range(_MAX_LINKS):
        yield path
        if not path.is_symlink():
            break
        path = Path(os.path.normpath(path.parent.resolve() / os.readlink(path)))
    yield path.resolve()


def _installation(file: Path) -> list[Path]:
    parts, prefix = file.parts, file.parent.parent
    if file.is_relative_to("/nix/store"):
        return [Path("/nix/store")]
    if "Cellar" in parts:  # Homebrew's programs find their libraries through its other folders
        return [Path(*parts[: parts.index("Cellar")], name) for name in ("Cellar", "opt", "lib")]
    if "node_modules" in parts:
        return [Path(*parts[: parts.index("node_modules") + 1])]
    whole = file.parent.name in ("bin", "sbin") and any((prefix / n).is_dir() for n in ("lib", "libexec"))
    if not whole or prefix in (Path("/"), Path.home(), Path.home() / ".local"):
        return [file]
    more = [path for name in _MORE_PARTS for path in sorted(prefix.glob(name)) if path.name != "settings.xml"]
    return [*(prefix / name for name in _PARTS), *more]
