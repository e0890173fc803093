"""What doggedly knows of each programming language. Each language is one folder."""

import posixpath
from collections.abc import Iterable

from doggedly.ecosystems import go, javascript, others, python, rust
from doggedly.ecosystems.common.ecosystem import Ecosystem
from doggedly.ecosystems.common.language import Language

ECOSYSTEMS = [folder.ECOSYSTEM for folder in (python, javascript, go, rust, others)]
"""The earlier one wins a tie. The order is also part of a suite's fingerprint."""

_BY_SUFFIX = {suffix: language for each in ECOSYSTEMS for suffix, language in each.languages.items()}


def ecosystem_of(runner: str) -> Ecosystem | None:
    named = (e for e in ECOSYSTEMS if any(r.name == runner for r in (*e.runners, *e.guessed_runners)))
    return next(named, None)


def language_of(path: str) -> Language | None:
    return _BY_SUFFIX.get(posixpath.splitext(path)[1])


def any_of(patterns: Iterable[str]) -> str:
    """Join the regular expressions of the ecosystems that have one."""
    return f"(?:{'|'.join(filter(None, patterns))})"


PACKAGES = frozenset(name for each in ECOSYSTEMS for name in (*each.installed, *each.lock_files))
"""The names of what an installer makes, which holds none of the project's own code."""
