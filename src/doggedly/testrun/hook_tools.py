"""Giving git hooks the programs that they call, and the pre-commit framework its installed hooks."""

import os
import re
import shlex
from contextlib import closing, suppress
from pathlib import Path

from doggedly.base.host import find_program
from doggedly.ecosystems.common import programs
from doggedly.ecosystems.common.provision import Provision
from doggedly.testrun import detection

# By these, people turn a hook off for one command.
_SWITCHES = ("SKIP", "HUSKY", "LEFTHOOK", "LEFTHOOK_EXCLUDE", "PRE_COMMIT_ALLOW_NO_CONFIG")
_IN_HOME = re.compile(r"""(?:~|\$HOME|\$\{HOME\})"?/([\w./-]+)""")
_ABSOLUTE = re.compile(r"""(?<=')/[^'\n]+(?=')|(?<![\w$}).~/])/[^\s"';&|()]+""")


def provide(provision: Provision, script: str) -> str:
    """`script` is the text of the hooks and of their settings. Returns shell code to run before a hook."""
    script = re.sub(r"(?m)^\s*#(?!!).*", "", script)
    relative = _ABSOLUTE.sub("", script)
    detection.provide(provision, relative)
    # A hook that finds no `gitleaks` may skip it in silence, so any word that names a program counts.
    words = dict.fromkeys(["git", *re.findall(r"\w[\w.+-]*", relative)])
    programs.provide_called(provision, "\n".join(filter(find_program, words)), skip=detection.OWN_PROGRAMS)
    for program in filter(_is_program, map(Path, _ABSOLUTE.findall(script))):
        _share_program(provision, program)
    # A hook's own environment must not import the project's modules in place of its own.
    provision.variables.pop("PYTHONPATH", None)
    provision.variables |= {name: os.environ[name] for name in _SWITCHES if name in os.environ}
    links = _provide_from_home(provision, script)
    return links + _provide_pre_commit(provision, script) if re.search("pre_commit|prek", script) else links


def _provide_from_home(provision: Provision, script: str) -> str:
    """The sandbox has an empty home, so programs such as `~/bin/check` get a link there."""
    links = ""
    for name in dict.fromkeys(_IN_HOME.findall(script)):
        if _is_program(program := Path.home() / name):
            _share_program(provision, program)
            target = shlex.quote(str(program))
            links += f'mkdir -p "$HOME/{Path(name).parent}"; ln -s {target} "$HOME/{name}"; '
    return links


def _is_program(path: Path) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)


def _share_program(provision: Provision, program: Path) -> None:
    programs.share(provision, program)
    if (program.parent.parent / "pyvenv.cfg").is_file():
        provision.share_untracked(program.parent.parent)


def _provide_pre_commit(provision: Provision, settings: str) -> str:
    """Share only this project's hooks. The cache also has other projects' uncommitted changes."""
    import sqlite3

    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    index = Path(os.environ.get("PRE_COMMIT_HOME") or cache / "pre-commit").resolve() / "db.db"
    rows = []
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"{index.as_uri()}?mode=ro", uri=True)) as database:
        rows = database.execute("SELECT repo, path FROM repos").fetchall()
    for source, folder in rows:
        # After the address come the hook's additional dependencies.
        if any(address in settings for address in re.findall(r"^(?:\w+://|\w+@[\w.-]+:)?[^:]+", source)):
            provision.share(Path(folder))
            for python in Path(folder).glob("py_env-*/bin/python"):
                programs.share(provision, python.resolve())
            if any(Path(folder).glob("node_env-*")):
                programs.provide(provision, "node")
    provision.share(index)
    provision.variables["PRE_COMMIT_HOME"] = "{tmp}/pre-commit"
    copy = f'cp {shlex.quote(str(index))} "$PRE_COMMIT_HOME"; ' if rows else ""
    return f'mkdir "$PRE_COMMIT_HOME"; {copy}'
