"""Giving commands the programs that the user's shell would run, and no more of the host than those need.

A version manager's shim is resolved by reading files. Asking the manager would run it on the host,
with settings that the repository may have written.
"""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from doggedly.base.errors import Broken
from doggedly.ecosystems.common.provision import Provision, peek

_OTHER_NAMES = {"nodejs": "node", "golang": "go"}
_VERSION_FILES = {"pyenv": "python", "rbenv": "ruby", "nodenv": "node", "goenv": "go", "jenv": "java"}
_MISE_FILES = ("mise.local.toml", ".mise.local.toml", "mise.toml", ".mise.toml", ".config/mise/config.toml")
_VERSION = r"\w[\w.+-]*"

_MAX_PROGRAMS = 200
_MAX_LINKS = 10
_INTERPRETERS = ("node", "ruby", "php", "perl")
_CALL = re.compile(
    r"(?m)(?:^|[;&|(`]|\b(?:exec|then|do|else|time|env|xargs) )[ \t]*(?:\w+=\S* +){0,9}"
    r"([\w/][\w./+-]*)(?=[\s;&|)`]|$)"
)
# A prefix may also hold settings with credentials, and data.
_PARTS = ("bin", "sbin", "lib", "lib64", "libexec", "include", "share", "boot", "jmods", "release", "ssl")
_MORE_PARTS = ("pyvenv.cfg", "*-conda-*", "conf/*")


def is_shim(program: Path) -> bool:
    return program.parent.name == "shims"


def resolve(shim: Path, start: Path) -> Path | None:
    """Find what a shim runs in the folder `start`. The shim itself means that it leaves that to PATH."""
    root = shim.parent.parent
    manager = root.name.lstrip(".")
    tools = {_VERSION_FILES.get(manager, "python"): root / "versions"} if (root / "versions").is_dir() else {}
    tools |= {folder.name: folder for folder in sorted(root.glob("installs/*"))}
    for tool, folder in tools.items():
        if not any(_programs(folder, "*", shim.name)):
            continue
        for version in next(filter(None, _wanted_versions(tool, root, start)), ["system"]):
            if version == "system":
                return shim
            for pattern in (version, f"{version}.*", f"*-{version}"):
                if found := max(_programs(folder, pattern, shim.name), key=version_numbers, default=None):
                    return found
    return None


def _programs(folder: Path, version: str, name: str) -> Iterator[Path]:
    if name == "python":  # each of its versions has that
        libraries = folder.glob(f"{version}/lib")
        yield from (library.parent / "bin/python" for library in libraries if any(library.glob("py*3*")))
        return
    for place in ("bin/", "go/bin/", "*/bin/", ""):
        yield from (path for path in folder.glob(f"{version}/{place}{name}") if path.is_file())


def version_numbers(version: Path | str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", str(version))]


def _wanted_versions(tool: str, root: Path, start: Path) -> Iterator[list[str]]:
    """Yield the versions that each setting asks for, the strongest setting first."""
    short = _OTHER_NAMES.get(tool, tool)
    names = "|".join(map(re.escape, {tool, short, *(k for k, v in _OTHER_NAMES.items() if v == short)}))
    single = (root / "versions").is_dir()
    prefixes = [root.name.lstrip(".")] if single else [f"ASDF_{tool}", f"MISE_{tool}"]
    for prefix in prefixes:
        yield re.findall(_VERSION, os.environ.get(f"{prefix.upper()}_VERSION", ""))
    folders = [start, *start.parents, Path.home()]
    for folder in [] if single else folders:
        for name in _MISE_FILES:
            for value in re.findall(rf"(?m)^\"?(?:{names})\"? *=(.*)", peek(folder / name))[:1]:
                yield re.findall(rf"[\"']({_VERSION})[\"']", value)
        for value in re.findall(rf"(?m)^(?:{names})[ \t]+([^#\n]*)", peek(folder / ".tool-versions"))[:1]:
            yield re.findall(_VERSION, value)
    # asdf and mise read these only if told to, so their own files come first.
    files = [folder / f".{short}-version" for folder in folders]
    for file in [*files, *([start / ".nvmrc"] if short == "node" and not single else []), root / "version"]:
        yield [version.removeprefix("v") for version in re.findall(_VERSION, re.sub("#.*", "", peek(file)))]


def provide_called(provision: Provision, script: str, *, skip: str) -> None:
    """Provide each program that the script calls and the project's own environment lacks."""
    names = [name for name in dict.fromkeys(_CALL.findall(script)) if not re.fullmatch(skip, name)]
    for name in names[:_MAX_PROGRAMS]:
        if "/" not in name and not shutil.which(name, path=os.pathsep.join(provision.path)):
            provide(provision, name)


def provide(provision: Provision, name: str, *, needed: bool = False) -> Path | None:
    """Share a program, and return its real path. If it is `needed`, an unreadable shim is an error."""
    found = locate(name, provision.working_folder)
    if found is None:
        return None
    rank, program = found
    if is_shim(program) or program.resolve().name == "volta-shim":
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
    """Find a program and its place on PATH. It is still a shim only if that could not be resolved."""
    for rank, folder in enumerate(os.get_exec_path()):
        if os.path.isabs(folder) and (found := shutil.which(name, path=folder)):
            program = Path(found)
            real = resolve(program, start) if is_shim(program) else None
            if real != program:
                return rank, real or program
    return None


def share(provision: Provision, program: Path) -> None:
    """Share a program with what it links to, and the interpreter that its first line names."""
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
