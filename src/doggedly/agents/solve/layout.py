"""Which files new code belongs in."""

import re
import sys
from importlib.machinery import PathFinder

from doggedly.proof import new_code
from doggedly.proof.paths import is_test

_FILE = re.compile(r"(?<![\w./-])((?:[A-Za-z_]\w*/)*[A-Za-z_]\w*\.py)\b")
_MAX_FILES = 20


def named_in(text: str) -> list[str]:
    paths = dict.fromkeys(_FILE.findall(text))
    return [path for path in paths if not is_test(path) and path != "setup.py"][:_MAX_FILES]


def imported_by(tests: str, task: str) -> list[str]:
    """The tests' imports that nothing installed provides, or that the task names as files."""
    named = {new_code.module_name(path): path for path in named_in(task)}
    modules = [name for name in new_code.imported(tests) if name in named or not _installed(name)]
    packages = {name.rpartition(".")[0] for name in [*modules, *named]}
    return [
        named.get(name) or name.replace(".", "/") + ("/__init__.py" if name in packages else ".py")
        for name in modules[:_MAX_FILES]
    ]


def _installed(module: str) -> bool:
    top = module.partition(".")[0]
    libraries = [folder for folder in sys.path if folder.endswith("-packages")]
    return top in sys.stdlib_module_names or PathFinder.find_spec(top, libraries) is not None
