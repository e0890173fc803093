"""What doggedly knows of each programming language. Each language is one folder."""

import posixpath

from doggedly.ecosystems.common.language import Language
from doggedly.ecosystems.go import Go
from doggedly.ecosystems.javascript import JavaScript
from doggedly.ecosystems.javascript.typescript import Tsx, TypeScript
from doggedly.ecosystems.python import Python
from doggedly.ecosystems.rust import Rust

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
