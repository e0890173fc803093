"""What doggedly knows of each programming language. Each language is one folder."""

import posixpath

from doggedly.ecosystems.common.language import Language
from doggedly.ecosystems.go.language import Go
from doggedly.ecosystems.javascript.language import JavaScript, Tsx, TypeScript
from doggedly.ecosystems.python.language import Python
from doggedly.ecosystems.rust.language import Rust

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
