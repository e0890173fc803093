"""What a model is told about a repository, within a number of characters."""

import asyncio
import math
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from doggedly.base.encoding import decode, is_binary
from doggedly.base.secrets import is_secret_file
from doggedly.base.text import storable
from doggedly.ecosystems import language_of
from doggedly.git.repository import Repository
from doggedly.judge.paths import is_test, is_test_data

SOURCE = re.compile(
    r"\.(?:py|[cm]?[jt]sx?|go|rs|java|kt|rb|php|cs|swift|scala|c|cc|cpp|h|hpp|sh|vue|svelte)$"
)
DEFINES = r"(def|class|function|func|fn|struct|enum|trait|interface|type|const|let|var)"

_GENERATED = re.compile(
    r"(?:^|/)(?:node_modules|_?vendor|third_party|dist|[^/]*\.egg-info)/|[.-]lock(?:\.\w+)?$|\.min\.\w+$|go\.sum$"
    r"|\.(?:map|svg|png|jpe?g|gif|ico|pdf|zip|gz|woff2?|ttf|so|pyc|mo|po)$"
)
_PERIPHERAL = re.compile(r"(?:^|/)(?:docs?|examples?|benchmarks?|scripts?)/|\.pyi$|\.d\.ts$")
_COMMON = frozenset(
    """the and for that this with from not are was should must when then than into its has have but all any
    can does make add fix use new old one two test tests assert self none true false return returns def class
    import file line error failed passed call last most recent traceback assertionerror src lib where which
    function bug instead also only each given""".split()  # noqa: SIM905
)
_MAX_QUERY = 20_000
_MAX_TERMS = 40
_MAX_MATCHES = 3000
# From this many files on, a second search takes long and a name is used in too many places to tell much.
_LARGE = 10_000

_MAX_OUTLINED = 200
_OUTLINE_CHARS = 160
_MAX_SOURCE = 500_000
_MAX_UNNAMED = 3
# A file that scores below this share of the best is more likely to confuse than to help.
_CLOSE_ENOUGH = 0.5


def words(text: str) -> set[str]:
    """Split text into lower-case words, at camelCase humps and underscores, without a plural's s."""
    found = re.findall(r"[A-Z]?[a-z]{2,}|[A-Z]{3,}(?![a-z])", text)
    return {word.lower().removesuffix("s") for word in found if len(word) > 2 and word.lower() not in _COMMON}


def terms(query: str) -> dict[str, float]:
    """The words to look for. Those that look like code weigh more than those of prose."""
    query = query[:_MAX_QUERY]
    coded = set(re.findall(r"(\w+)[(`]", query)) | set(re.findall(r"(?:\w\.|, in |: in )(\w+)", query))
    weights: dict[str, float] = {}
    for term in re.findall(r"[A-Za-z_]\w{2,60}", query, re.ASCII):
        term = term.removeprefix("test_")
        if term.lower() not in _COMMON and len(term) > 2:
            weights[term] = 3 if term in coded or re.search(r"_|[a-z][A-Z]", term) else 1
    return dict(sorted(weights.items(), key=lambda item: -item[1])[:_MAX_TERMS])


async def rank(repository: Repository, commit: str, query: str) -> list[tuple[str, float]]:
    """Rank the files that may be shown by path and content. A score of 0 means no link to the query."""
    files = await repository.files(commit)
    weights = terms(query)
    scores = await _by_content(repository, commit, weights, len(files)) if files and weights else {}
    return await asyncio.to_thread(_ordered, files, query[:_MAX_QUERY], scores)


async def _by_content(
    repository: Repository, commit: str, weights: dict[str, float], size: int
) -> dict[str, float]:
    """Score files with two searches: where the terms are defined, and where code-like ones are used."""
    coded = [term for term, weight in weights.items() if weight > 1] or list(weights)
    searches = {rf"{DEFINES} +(\([^)]*\) *)?({'|'.join(weights)})([^A-Za-z0-9_]|$)": 4.0}
    if size < _LARGE:
        searches["|".join(coded)] = 1.0
    scores: dict[str, float] = defaultdict(float)
    for pattern, worth in searches.items():
        holders = defaultdict(set)
        for path, _, line in await repository.search(commit, pattern, limit=_MAX_MATCHES):
            line = line[:500]
            named = re.findall(rf"\b{DEFINES} +(?:\([^)]*\) *)?(\w+)" if worth > 1 else r"()(\w+)", line)
            for term in weights.keys() & {name for _, name in named}:
                holders[term].add(path)
        for term, paths in holders.items():
            for path in paths:
                scores[path] += worth * weights[term] / len(paths)
    return scores


def _ordered(files: Sequence[str], query: str, by_content: dict[str, float]) -> list[tuple[str, float]]:
    files = [path for path in files if not is_secret_file(path) and not _GENERATED.search(path)]
    wanted = words(query)
    mentioned = _mentioned(query)
    in_path = {path: {word for word in wanted if word in path.lower()} for path in files}
    spread = Counter(word for found in in_path.values() for word in found)
    ranked = []
    for path, found in in_path.items():
        score = by_content.get(path, 0) + 12 * (path in mentioned or path.rpartition(".")[0] in mentioned)
        if found:
            name = path.rpartition("/")[2]
            score += 6 * ("." in name and name in mentioned)
            own = words(name.partition(".")[0])
            score += sum((3 if word in own else 0.5) / math.sqrt(spread[word]) for word in found)
        ranked.append((path, score * _path_weight(path) if score else 0))
    return sorted(
        ranked, key=lambda item: (-item[1], not SOURCE.search(item[0]), item[0].count("/"), item[0])
    )


def _mentioned(query: str) -> set[str]:
    """Every path that a traceback, a test id or a dotted module name could mean."""
    found = set()
    for token in re.findall(r"[\w./-]{3,300}", query):
        parts = token.strip(".").split("/")
        found |= {"/".join(parts[start:]) for start in range(len(parts))} if "." in token else set()
        dots = parts[-1].split(".")
        found |= {top + "/".join(dots[:end]) for end in range(2, len(dots) + 1) for top in ("", "src/")}
    return found


def _path_weight(path: str) -> float:
    if is_test_data(path) or _PERIPHERAL.search(path) or not SOURCE.search(path):
        return 0.25
    return 0.5 if is_test(path) else 1


async def overview(repository: Repository, commit: str, query: str, chars: int) -> str:
    """List files with their symbols, the most relevant first, and then the folders of those left out."""
    ranked = [path for path, _ in await rank(repository, commit, query)]
    wanted = words(query)
    outlined = [path for path in ranked[: min(_MAX_OUTLINED, chars // 40)] if SOURCE.search(path)]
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
    """Read the files of `named` that exist and fit, and then the few that best match the query."""
    chosen: dict[str, str] = {}

    async def take(paths: Sequence[str]) -> None:
        found = await repository.read(commit, paths) if paths else {}
        for path in paths:
            if path in found and not is_binary(found[path]):
                text = storable(decode(found[path]))
                if len(path + text) + sum(len(p + t) for p, t in chosen.items()) <= chars:
                    chosen[path] = text

    await take([path for path in dict.fromkeys(named) if not is_secret_file(path)])
    ranked = await rank(repository, commit, query)
    sources = [(path, score) for path, score in ranked[:_MAX_OUTLINED] if not is_test(path)]
    if sources and sources[0][1]:
        best = [path for path, score in sources if score >= sources[0][1] * _CLOSE_ENOUGH]
    else:
        best = [] if chosen else [path for path, _ in sources if SOURCE.search(path)]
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
        if words(name) & wanted:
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
