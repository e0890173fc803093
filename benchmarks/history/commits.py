"""Choosing commits, by their paths alone and never by how they fare."""

import re
import subprocess
from itertools import islice

from doggedly.judge.paths import is_test

_SOURCE = re.compile(
    r"(?!(?:docs?|_?examples?|bench(?:es|marks?)?|fuzz)/).*\.(?:py|[cm]?[jt]sx?|vue|svelte|go|rs)"
)


def git(checkout, *words):
    command = ["git", "--no-optional-locks", "-C", checkout, *words]
    return subprocess.run(command, capture_output=True, text=True, errors="replace", check=True).stdout


def latest(checkout, count):
    """The newest commits before HEAD that have one parent and change both tests and source, oldest first."""
    commits = git(checkout, "rev-list", "--min-parents=1", "--max-parents=1", "HEAD").split()
    return list(islice((commit for commit in commits if _changes_both(checkout, commit)), count))[::-1]


def _changes_both(checkout, commit):
    fields = git(checkout, "diff-tree", "-r", "-z", "--name-status", f"{commit}^", commit).split("\0")
    tests = source = False
    for status, path in zip(fields[:-1:2], fields[1::2], strict=True):
        if is_test(path):
            tests = True
        elif _SOURCE.fullmatch(path) and path.endswith(".rs"):
            # Rust keeps unit tests in the source file, by custom at its end.
            old = "" if status == "A" else git(checkout, "cat-file", "blob", f"{commit}^:{path}")
            new = "" if status == "D" else git(checkout, "cat-file", "blob", f"{commit}:{path}")
            (old_code, _, old_tests), (new_code, _, new_tests) = (
                text.partition("#[cfg(test)]") for text in (old, new)
            )
            source |= old_code != new_code
            tests |= old_tests != new_tests
        elif _SOURCE.fullmatch(path):
            source = True
    return tests and source
