"""What is wrong with changed Python before any test runs."""

from collections.abc import Sequence

from doggedly.base.encoding import decode
from doggedly.ecosystems.common.tree import MAX_SOURCE
from doggedly.ecosystems.python.language import Python
from doggedly.ecosystems.python.lint import syntax_error, undefined_names
from doggedly.ecosystems.python.syntax import parse_python
from doggedly.git.changes import FileChange
from doggedly.judge.paths import is_test_data

_MAX_A_FILE = 20


def problems(changes: Sequence[FileChange], *, syntax: bool = True) -> list[str]:
    """Syntax errors and undefined names that the changes brought in, as `path:line: message`.

    Syntax that only a newer Python knows is no error. Without `syntax`, every error is left to the tests.
    """
    found = []
    for change in changes:
        if not change.path.endswith(".py") or change.link or not change.new or len(change.new) > MAX_SOURCE:
            continue
        if is_test_data(change.path):  # often wrong on purpose
            continue
        old = change.old or b""
        if error := syntax_error(change.new):
            if syntax and not syntax_error(old) and not _is_newer(decode(change.new)):
                found.append(f"{change.path}:{error}")
            continue
        now = undefined_names(change.path, decode(change.new))
        known = {message for _, message in undefined_names(change.path, decode(old))} if now else set()
        # A name that was already undefined is provided in some way that we cannot see.
        found += [f"{change.path}:{line}: {text}" for line, text in now if text not in known][:_MAX_A_FILE]
    return found


def _is_newer(source: str) -> bool:
    return parse_python(source) is None and Python().parses(source)
