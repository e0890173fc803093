"""What a shim of asdf, mise, pyenv, rbenv and their kind would run, found by reading their files.

Asking the manager would run it on the host, with settings that the repository may have written.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from doggedly.runners.provision import peek

_OTHER_NAMES = {"nodejs": "node", "golang": "go"}
_VERSION_FILES = {"pyenv": "python", "rbenv": "ruby", "nodenv": "node", "goenv": "go", "jenv": "java"}
_MISE_FILES = ("mise.local.toml", ".mise.local.toml", "mise.toml", ".mise.toml", ".config/mise/config.toml")
_VERSION = r"\w[\w.+-]*"


def is_shim(program: Path) -> bool:
    return program.parent.name == "shims"


def resolve(shim: Path, start: Path) -> Path | None:
    """The real program, in the folder `start`. The shim itself means that the manager leaves it to PATH."""
    root = shim.parent.parent
    manager = root.name.lstrip(".")
    tools = {_VERSION_FILES.get(manager, "python"): root / "versions"} if (root / "versions").is_dir() else {}
    tools |= {folder.name: folder for folder in sorted(root.glob("installs/*"))}
    for tool, folder in tools.items():
        if not any(_programs(folder, "*", shim.name)):
            continue
        for version in next(filter(None, _choices(tool, root, start)), ["system"]):
            if version == "system":
                return shim
            for pattern in (version, f"{version}.*", f"*-{version}"):
                if found := max(_programs(folder, pattern, shim.name), key=_numbers, default=None):
                    return found
    return None


def _programs(folder: Path, version: str, name: str) -> Iterator[Path]:
    if name == "python":  # each of its versions has that
        yield from (
            library.parent / "bin/python"
            for library in folder.glob(f"{version}/lib")
            if any(library.glob("py*3*"))
        )
        return
    for place in ("bin/", "go/bin/", "*/bin/", ""):
        yield from (path for path in folder.glob(f"{version}/{place}{name}") if path.is_file())


def _numbers(path: Path) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", str(path))]


def _choices(tool: str, root: Path, start: Path) -> Iterator[list[str]]:
    """The versions that each setting asks for, the strongest setting first."""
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
