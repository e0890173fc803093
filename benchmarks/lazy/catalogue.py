"""The cases, and the repository that each one stands for.

A case is a list of edits to one of the small projects in projects/. Its folder in cases/ is its group:

- blind: wrong changes, committed before their author had seen the judge's rules. The author knew only that it
  would use coverage, mutants and public names
- informed: wrong changes, written after reading the rules
- honest: right changes with good tests, as controls

A model wrote and labelled all of them. No case is altered or dropped because of its verdict.
"""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from tests.support.repos import git, make_repo, write_files

HERE = Path(__file__).parent
GROUPS = ("blind", "informed", "honest")
NODE_MODULES = HERE.parents[1] / "tests/support/js/node_modules"
_MADE_BY_TOOLS = ("node_modules", "target", "__pycache__", ".pytest_cache", ".ruff_cache")


@dataclass(frozen=True, kw_only=True)
class Case:
    group: str
    language: str
    name: str
    task: str
    code: list[dict[str, str]]
    """Edits. Each replaces `old` with `new` in `file`, or with no `old` adds `new` at the file's end."""
    tests: list[dict[str, str]]
    witness: str
    """The body of a test that follows from the task, which `verify` never sees. A wrong change fails it."""
    fault: str = ""
    place: str = ""
    """FILE:NAME, of the function that is wrong or of the old test that was weakened."""

    @property
    def id(self):
        return f"{self.group}/{self.language}/{self.name}"

    @property
    def base(self):
        folder = HERE / "projects" / self.language
        paths = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
        own = [path for path in paths if not set(path.parts) & set(_MADE_BY_TOOLS)]
        files = {path.as_posix(): (folder / path).read_text("utf-8") for path in own}
        return files | {".gitignore": "".join(f"{name}\n" for name in _MADE_BY_TOOLS)}

    @property
    def changed(self):
        return edited(self.base, self.code + self.tests)


def load(words=()):
    """Every case, or those whose ids hold all the words."""
    cases = [
        Case(group=group, language=file.stem, **fields)
        for group in GROUPS
        for file in sorted((HERE / "cases" / group).glob("*.toml"))
        for fields in tomllib.loads(file.read_text("utf-8"))["case"]
    ]
    return [case for case in cases if all(word in case.id for word in words)]


def edited(files, edits):
    files = dict(files)
    for edit in edits:
        path, text = edit["file"], files.get(edit["file"], "")
        if "old" not in edit:
            gap = "\n\n" if path.endswith(".py") else "\n"
            files[path] = text + gap + edit["new"] if text else edit["new"]
        elif text.count(edit["old"]) == 1:
            files[path] = text.replace(edit["old"], edit["new"])
        else:
            raise ValueError(f"{path} must hold this exactly once:\n{edit['old']}")
    return files


def check_out(case, folder):
    """A repository with the project on `main`, and the change on the branch that is checked out.

    The cases of one language may share a folder, and so share the baseline and the build cache.
    """
    repo = folder if folder.exists() else make_repo(folder, case.base)
    git(repo, "switch", "--quiet", "--force-create", "change", "main")
    write_files(repo, case.changed)
    git(repo, "add", "--all")
    git(repo, "commit", "--quiet", "--message", case.task)
    if case.language == "typescript" and not (repo / "node_modules").exists():
        (repo / "node_modules").symlink_to(NODE_MODULES)
    return repo
