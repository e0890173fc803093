"""What a model is told about a repository, within a number of characters."""

import posixpath
from collections import Counter
from collections.abc import Sequence

from doggedly.core.document import decode, is_binary
from doggedly.core.ports.workspace import Repository
from doggedly.core.secrets import is_secret_file
from doggedly.core.text import storable
from doggedly.languages import language_of
from doggedly.proof.paths import is_test
from doggedly.retrieval import file_ranking

_MAX_OUTLINED = 200
_OUTLINE_CHARS = 160
_MAX_SOURCE = 500_000
_MAX_UNNAMED = 3
# A file that scores below this share of the best is more likely to confuse than to help.
_CLOSE_ENOUGH = 0.5


async def overview(repository: Repository, commit: str, query: str, chars: int) -> str:
    """One line a file, with its symbols, the most relevant first; then the folders of those left out."""
    ranked = [path for path, _ in await file_ranking.rank(repository, commit, query)]
    wanted = file_ranking.words(query)
    outlined = [
        path for path in ranked[: min(_MAX_OUTLINED, chars // 40)] if file_ranking.SOURCE.search(path)
    ]
    sources = await repository.read(commit, outlined)
    lines: list[str] = []
    used = 0
    for path in ranked:
        # Symbols for the first part of the space, bare paths for the next, and the last for the summary.
        outline = _outline(path, sources.get(path, b""), wanted) if used < chars * 0.6 else ""
        line = f"{path}: {outline}" if outline and used + len(path + outline) < chars * 0.8 else path
        if used + len(line) >= chars * (0.85 if len(lines) + 1 < len(ranked) else 1):
            break
        lines.append(line)
        used += len(line) + 1
    return storable("\n".join(lines + _left_out(ranked[len(lines) :], chars - used)))


async def relevant_files(
    repository: Repository, commit: str, query: str, named: Sequence[str], chars: int
) -> dict[str, str]:
    """Whole files: those of `named` that exist and fit, then the few that the query points to most."""
    chosen: dict[str, str] = {}

    async def take(paths: Sequence[str]) -> None:
        found = await repository.read(commit, paths) if paths else {}
        for path in paths:
            if path in found and not is_binary(found[path]):
                text = storable(decode(found[path]))
                if len(path + text) + sum(len(p + t) for p, t in chosen.items()) <= chars:
                    chosen[path] = text

    await take([path for path in dict.fromkeys(named) if not is_secret_file(path)])
    ranked = await file_ranking.rank(repository, commit, query)
    sources = [(path, score) for path, score in ranked[:_MAX_OUTLINED] if not is_test(path)]
    if sources and sources[0][1]:
        best = [path for path, score in sources if score >= sources[0][1] * _CLOSE_ENOUGH]
    else:
        best = [] if chosen else [path for path, _ in sources if file_ranking.SOURCE.search(path)]
    await take([path for path in best[:_MAX_UNNAMED] if path not in chosen])
    return chosen


async def guidance(repository: Repository, commit: str, paths: Sequence[str], chars: int) -> str:
    """The AGENTS.md files at the top and above `paths`, the most general first."""
    folders = {""}
    for path in paths:
        parts = posixpath.normpath(path).split("/")
        if parts[0] not in ("", ".", ".."):
            folders.update("/".join(parts[:end]) for end in range(1, len(parts) + 1))
    names = [posixpath.join(folder, "AGENTS.md") for folder in sorted(folders)]
    found = await repository.read(commit, names)
    texts = {name: f"From {name}:\n{decode(found[name]).strip()}" for name in names if found.get(name)}
    # The short ones first, so that what they do not need goes to the long ones.
    for count, name in enumerate(sorted(texts, key=lambda name: len(texts[name]))):
        share = max(chars // (len(texts) - count) - 2, 0)
        if len(texts[name]) > share:
            texts[name] = f"{texts[name][: max(share - 6, 0)]}\n[cut]"[:share]
        chars -= len(texts[name]) + 2
    return storable("\n\n".join(filter(None, texts.values())))


def _outline(path: str, data: bytes, wanted: set[str]) -> str:
    """Top-level public names, and any others that the query speaks of."""
    order: dict[str, int] = {}
    language = language_of(path) if len(data) < _MAX_SOURCE else None
    outline = language.modules.outline(path, decode(data)) if language else None
    for item in outline.definitions.values() if outline else ():
        owner, _, name = item.name.rpartition(".")
        if item.origin or item.kind in ("module", "field"):
            continue
        if file_ranking.words(name) & wanted:
            order.setdefault(name, 0)
        elif not owner and item.kind != "variable" and not name.startswith(("_", "test", "Test")):
            order.setdefault(name, 1)
    text = ", ".join(sorted(order, key=order.__getitem__))
    return text if len(text) <= _OUTLINE_CHARS else text[:_OUTLINE_CHARS].rpartition(", ")[0] + ", …"


def _left_out(paths: list[str], chars: int) -> list[str]:
    line = f"… and {len(paths):,} more:"
    if not paths or len(line) > chars:
        return []
    folders = Counter("/".join(path.split("/")[:-1][:2]) or "." for path in paths)
    for folder, count in folders.most_common(100):
        part = f" {folder}/ ({count:,})"
        if len(line + part) > chars:
            break
        line += part
    return [line.removesuffix(":")]
