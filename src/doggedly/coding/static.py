"""What is wrong with changed Python before any test runs."""

from collections.abc import Sequence

from doggedly.base.encoding import decode
from doggedly.ecosystems.common.text import MAX_SOURCE
from doggedly.ecosystems.python.lint import syntax_error, undefined_names
from doggedly.git.changes import FileChange
from doggedly.judge.paths import is_test_data

_MAX_A_FILE = 20


def problems(changes: Sequence[FileChange], *, syntax: bool = True) -> list[str]:
    """Syntax errors and undefined names that the changes brought in, as `path:line: message`.

    Without `syntax`, files that do not parse are passed over: they may be for a newer Python.
    """
    found = []
    for change in changes:
        if not change.path.endswith(".py") or change.link or not change.new or len(change.new) > MAX_SOURCE:
            continue
        if is_test_data(change.path):  # often wrong on purpose
            continue
        old = change.old or b""
        if error := syntax_error(change.new):
            if syntax and not syntax_error(old):
                found.append(f"{change.path}:{error}")
            continue
        now = undefined_names(change.path, decode(change.new))
        known = {message for _, message in undefined_names(change.path, decode(old))} if now else set()
        # A name that was already undefined is provided in some way that we cannot see.
        found += [f"{change.path}:{line}: {text}" for line, text in now if text not in known][:_MAX_A_FILE]
    return found
