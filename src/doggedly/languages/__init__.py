"""Reading source code: one module for each language."""

import posixpath

from doggedly.languages.base import Language
from doggedly.languages.go import Go
from doggedly.languages.javascript import JavaScript
from doggedly.languages.python import Python
from doggedly.languages.rust import Rust
from doggedly.languages.typescript import Tsx, TypeScript

_BY_SUFFIX: dict[str, Language] = {
    ".py": Python(),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), JavaScript()),
    **dict.fromkeys((".ts", ".mts", ".cts"), TypeScript()),
    ".tsx": Tsx(),
    ".go": Go(),
    ".rs": Rust(),
}


def language_of(path: str) -> Language | None:
    return _BY_SUFFIX.get(posixpath.splitext(path)[1])
