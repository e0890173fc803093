"""A full-text and vector index of local documents. It is a cache: processes may share it, or delete it."""

import hashlib
import heapq
import os
import re
import sqlite3
import stat
import threading
import time
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tenacity

from doggedly.base.errors import Broken, DoggedlyError
from doggedly.base.home import private_database
from doggedly.base.secrets import is_secret_file
from doggedly.documents.document import Document, Embedded, Entry, Indexed, Passage, SourceError, Unread
from doggedly.documents.embedder import Embedder
from doggedly.documents.extract import MAX_BYTES, extract, unread_reason
from doggedly.documents.passages import split

FORMAT = 2
"""Raise it when the tables, the extraction or the cutting change."""

_SCHEMA = """
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS documents (
    id INTEGER PRIMARY KEY, location TEXT UNIQUE, stamp TEXT, problem TEXT, title TEXT, time REAL,
    paged INTEGER, text TEXT
);
CREATE TABLE IF NOT EXISTS passages (
    id INTEGER PRIMARY KEY, document INTEGER, title TEXT, heading TEXT, start INTEGER, context TEXT,
    navigation INTEGER, key INTEGER, text TEXT
);
CREATE INDEX IF NOT EXISTS passages_by_key ON passages (key);
-- By the passage's wording, so that an edit to a document costs only the passages that it changed.
CREATE TABLE IF NOT EXISTS vectors (model TEXT, key INTEGER, vector BLOB, PRIMARY KEY (model, key));
CREATE INDEX IF NOT EXISTS passages_by_document ON passages (document);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (
    title, text, content='', tokenize='porter unicode61 remove_diacritics 2'
);
-- Few, large segments: by default a large index is rewritten many times over as it grows.
INSERT INTO words (words, rank) VALUES ('automerge', 16), ('crisismerge', 64), ('hashsize', 8000000);
COMMIT;
"""
_PASSAGE = "location, passages.title, heading, start, context, navigation, passages.text"
_SEARCH = f"""
SELECT {_PASSAGE}, score
FROM (SELECT rowid, -bm25(words, 3, 1) AS score FROM words WHERE words MATCH ? ORDER BY 2 DESC LIMIT ?) AS hit
JOIN passages ON passages.id = hit.rowid JOIN documents ON documents.id = document
ORDER BY score DESC, location, start
"""
_ADD_PASSAGE = """
INSERT INTO passages (document, title, heading, context, text, start, navigation, key)
VALUES (?, ?, ?, ?, ?, ?, ?, ?)
"""
# The tokenizer takes a run of these for one word, so each is indexed alone and found as part of a phrase.
# Korean has spaces, but joins its particles to the word.
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3]")
_RAISED = re.compile("[⁰¹²³⁴-⁹]+")
_COMMIT_CHARS = 2_000_000
_COMMIT_SECONDS = 2
_MAX_TERMS = 64

_EMBED_BATCH = 8
_SCAN_VECTORS = 4096
_WITHOUT_VECTORS = """
SELECT id, key, title, heading, context, text FROM passages
WHERE id > :after AND NOT navigation AND key NOT IN (SELECT key FROM vectors WHERE model = :model)
ORDER BY id LIMIT :limit
"""
_COUNT_VECTORS = """
SELECT count(*), count(vectors.key), total(length(text) * (vectors.key IS NULL))
FROM passages LEFT JOIN vectors ON vectors.key = passages.key AND model = ? WHERE NOT navigation
"""
# Left by programs, and never anybody's document.
_JUNK_FILE = re.compile(
    r"\.git|\.DS_Store|\._.*|~\$.*|\.~lock\..*|__pycache__|__MACOSX|Thumbs\.db|desktop\.ini"
)
_PASSED_OVER = "{}; name it with --docs to read it"


@dataclass(frozen=True)
class _File:
    location: str
    stamp: str
    problem: str
    document: Document | None = None


def refresh(file: Path, paths: Sequence[str], stop: threading.Event) -> Indexed:
    """Index the files that changed. Each batch is a transaction, so a kill loses a few seconds of work."""
    try:
        return _refresh(file, paths, stop)
    except SourceError:  # The damaged file has just been deleted.
        return _refresh(file, paths, stop)


def search(file: Path, words: Sequence[str], naming: Sequence[str], limit: int) -> list[Passage]:
    with connect(file) as db:
        return _search(db, words, naming, limit)


def document(file: Path, location: str) -> Document:
    with connect(file) as db:
        query = "SELECT title, text, time, paged FROM documents WHERE location = ? AND text IS NOT NULL"
        row = db.execute(query, [location]).fetchone()
    if row is None:
        raise SourceError(f"{location} has just changed", passing=True)
    return Document(location=location, title=row[0], text=row[1], time=row[2], paged=bool(row[3]))


def catalog(file: Path) -> list[Entry]:
    with connect(file) as db:
        rows = db.execute(
            "SELECT location, title, length(text) FROM documents WHERE title NOTNULL ORDER BY 1"
        )
        return [Entry(location=location, title=title, chars=chars) for location, title, chars in rows]


def select(page: Document, words: Sequence[str], limit: int) -> list[Passage]:
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(_SCHEMA)
        _insert(db, _File(page.location, "", "", page))
        hits = sorted(_search(db, words, (), limit * 3), key=lambda hit: hit.navigation)
    best = {hit.start: hit for hit in hits[:limit]}
    for passage in split(page):
        if len(best) == limit:
            break
        best.setdefault(passage.start, passage)
    return list(best.values())


def embedded_text(title: str, heading: str, context: str, text: str) -> str:
    """Return the text that is embedded for a passage."""
    named = [part for part in (title, heading) if part and not text.lstrip("# ").startswith(part)]
    return "\n".join([*named, context, text.lstrip("# ")]).strip()


def key_of(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], signed=True)


def _passages_with_key(db: sqlite3.Connection, key: int, score: float) -> list[Passage]:
    query = f"SELECT {_PASSAGE}, ? FROM passages JOIN documents ON documents.id = document WHERE key = ?"
    return [_passage(*row) for row in db.execute(f"{query} ORDER BY location, start", [score, key])]


@contextmanager
def connect(file: Path) -> Iterator[sqlite3.Connection]:
    try:
        private_database(file)
        with closing(sqlite3.connect(file, timeout=120, isolation_level=None)) as db:
            yield db
    except (sqlite3.Error, OSError) as error:
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            for suffix in ("-wal", "-shm", ""):
                Path(f"{file}{suffix}").unlink(missing_ok=True)
            raise SourceError("the document index was damaged", passing=True) from None
        raise Broken(
            f"Cannot use the document index {file}: {error}. Check the disk, or delete the file, and resume."
        ) from None


@tenacity.retry(
    retry=tenacity.retry_if_exception_type(sqlite3.OperationalError),
    wait=tenacity.wait_random(0.01, 0.1),
    stop=tenacity.stop_after_attempt(50),
    reraise=True,
)
def _create(db: sqlite3.Connection) -> None:
    """Create the tables. It retries, as changing the journal mode does not wait for another process."""
    db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;" + _SCHEMA)


def _refresh(file: Path, paths: Sequence[str], stop: threading.Event) -> Indexed:
    with connect(file) as db:
        _create(db)
        db.execute("CREATE TEMP TABLE seen (location TEXT PRIMARY KEY)")
        batch: list[_File] = []
        changed, chars, since = 0, 0, time.monotonic()
        for entry in _changed(db, paths, stop):
            batch.append(entry)
            changed += entry.document is not None
            chars += len(entry.document.text) if entry.document else 200
            if chars > _COMMIT_CHARS or time.monotonic() - since > _COMMIT_SECONDS:
                _store(db, batch)
                batch, chars, since = [], 0, time.monotonic()
        _store(db, batch)
        if not stop.is_set():
            gone = db.execute("SELECT location FROM documents WHERE location NOT IN seen").fetchall()
            _store(db, [], gone=[location for (location,) in gone])
            if changed or gone:
                db.execute("DELETE FROM vectors WHERE key NOT IN (SELECT key FROM passages)")
        (documents,) = db.execute("SELECT count(title) FROM documents").fetchone()
        rows = db.execute("SELECT location, problem, title FROM documents WHERE problem != '' ORDER BY 1")
        left_out = [Unread(location=row[0], cause=row[1], in_part=row[2] is not None) for row in rows]
    return Indexed(documents=documents, changed=changed, left_out=left_out)


def _changed(db: sqlite3.Connection, paths: Sequence[str], stop: threading.Event) -> Iterator[_File]:
    for path, problem in _walk(paths):
        if stop.is_set():
            return
        location, stamp = _location(path), _stamp(path)
        if not db.execute("INSERT OR IGNORE INTO seen VALUES (?)", [location]).rowcount:
            continue
        known = db.execute("SELECT stamp FROM documents WHERE location = ?", [location]).fetchone()
        if problem:
            yield _File(location, "", problem)
        elif not stamp or known != (stamp,):
            yield _read(path, location, stamp)


def _read(path: Path, location: str, stamp: str) -> _File:
    """Read a file for the index. One that is stored without a stamp is tried again next time."""
    try:
        found = _extract_file(path)
    except SourceError as error:
        return _File(location, "" if error.passing else stamp, str(error))
    except DoggedlyError as error:
        return _File(location, "", str(error))
    return _File(location, stamp, found.problem, found)


def _store(db: sqlite3.Connection, batch: Sequence[_File], gone: Sequence[str] = ()) -> None:
    db.execute("BEGIN IMMEDIATE")
    for location in [*gone, *(entry.location for entry in batch)]:
        _delete(db, location)
    for entry in batch:
        _insert(db, entry)
    db.execute("COMMIT")


def _insert(db: sqlite3.Connection, entry: _File) -> None:
    found = entry.document
    content = (found.title, found.time, found.paged, found.text) if found else (None,) * 4
    row = (entry.location, entry.stamp, entry.problem, *content)
    owner = db.execute("INSERT INTO documents VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid
    for passage in split(found) if found else ():
        parts = (passage.title, passage.heading, passage.context, passage.text)
        values = (owner, *parts, passage.start, passage.navigation, key_of(embedded_text(*parts)))
        rowid = db.execute(_ADD_PASSAGE, values).lastrowid
        db.execute("INSERT INTO words (rowid, title, text) VALUES (?, ?, ?)", (rowid, *_words(*parts)))


def _delete(db: sqlite3.Connection, location: str) -> None:
    for (owner,) in db.execute(
        "DELETE FROM documents WHERE location = ? RETURNING id", [location]
    ).fetchall():
        query = "DELETE FROM passages WHERE document = ? RETURNING id, title, heading, context, text"
        for key, *passage in db.execute(query, [owner]).fetchall():
            forget = "INSERT INTO words (words, rowid, title, text) VALUES ('delete', ?, ?, ?)"
            db.execute(forget, (key, *_words(*passage)))


def _words(title: str, heading: str, context: str, text: str) -> tuple[str, str]:
    return _spaced(f"{title} {heading}"), _spaced(f"{context} {text}")


def _spaced(text: str) -> str:
    """Normalise text so that a ligature, a footnote's mark or the 2 of CO₂ does not hide a word."""
    if text.isascii():
        return text
    folded = unicodedata.normalize("NFKC", _RAISED.sub(r" \g<0> ", text.replace("\xad", "")))
    return _UNSPACED.sub(r" \g<0> ", folded)


def _any_of(phrases: Sequence[str]) -> str:
    """Join phrases with OR, each quoted so that nothing in a question is taken for the query language."""
    plain = (_spaced(re.sub('["\x00\ud800-\udfff]', " ", phrase)) for phrase in phrases[:_MAX_TERMS])
    return " OR ".join(f'"{phrase}"' for phrase in plain)


def _search(db: sqlite3.Connection, words: Sequence[str], naming: Sequence[str], limit: int) -> list[Passage]:
    query = " AND ".join(f"({_any_of(phrases)})" for phrases in (naming, words) if phrases)
    rows = db.execute(_SEARCH, [query, limit]) if query else ()
    return [_passage(*row) for row in rows]


def _passage(*row: Any) -> Passage:
    location, title, heading, start, context, navigation, text, score = row
    return Passage(
        location=location,
        title=title,
        heading=heading,
        start=start,
        context=context,
        navigation=bool(navigation),
        text=text,
        score=score,
    )


# The passages' embeddings, kept in the document index and filled in a few at a time.


def embedding_progress(file: Path, embedder: Embedder) -> Embedded:
    with connect(file) as db:
        passages, done, chars = db.execute(_COUNT_VECTORS, [embedder.name]).fetchone()
    return Embedded(passages=passages, done=done, chars_left=int(chars))


def fill_vectors(
    file: Path, embedder: Embedder, stop: threading.Event, cpu_lock: threading.Semaphore
) -> None:
    """Embed every passage that has no vector yet. `cpu_lock` is released after each batch, for a search."""
    after = 0
    with connect(file) as db:
        while not stop.wait(0.001):
            with cpu_lock:
                batch = {"after": after, "model": embedder.name, "limit": _EMBED_BATCH}
                if not (rows := db.execute(_WITHOUT_VECTORS, batch).fetchall()):
                    return
                _add_vectors(db, embedder, {key: embedded_text(*parts) for _, key, *parts in rows})
                after = rows[-1][0]


def search_by_meaning(
    file: Path, embedder: Embedder, query: str, limit: int, include: Sequence[Passage]
) -> list[Passage]:
    """Find the nearest of the passages that have vectors. Those in `include` are given theirs first."""
    import numpy

    texts = (embedded_text(p.title, p.heading, p.context, p.text) for p in include if not p.navigation)
    wanted, target = {key_of(text): text for text in texts}, embedder.embed([query])[0]
    best: list[tuple[float, int]] = []
    with connect(file) as db:
        held = "SELECT 1 FROM vectors WHERE model = ? AND key = ?"
        new = {k: text for k, text in wanted.items() if not db.execute(held, [embedder.name, k]).fetchone()}
        _add_vectors(db, embedder, new)
        stored = db.execute("SELECT key, vector FROM vectors WHERE model = ?", [embedder.name])
        while rows := stored.fetchmany(_SCAN_VECTORS):
            keys, blobs = zip(*rows, strict=True)
            matrix = numpy.frombuffer(b"".join(blobs), numpy.float32).reshape(len(keys), -1)
            # Not `@`, which would start a thread on every core.
            scores = numpy.einsum("ij,j->i", matrix, target).tolist()
            best = heapq.nlargest(limit, [*best, *zip(scores, keys, strict=True)])
        return [passage for score, key in best for passage in _passages_with_key(db, key, score)][:limit]


def _add_vectors(db: sqlite3.Connection, embedder: Embedder, texts: dict[int, str]) -> None:
    for key, vector in zip(texts, embedder.embed(list(texts.values())), strict=True):
        db.execute("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)", [embedder.name, key, vector.tobytes()])


def _walk(paths: Sequence[str]) -> Iterator[tuple[Path, str]]:
    """Yield each file to index, with the reason if it cannot be read. A named file is always yielded."""
    roots = [Path(path).resolve() for path in paths]
    pending = [Path(path) for path in paths if os.path.isdir(path)]
    yield from ((Path(path), "") for path in paths if not os.path.isdir(path))
    while pending:
        folder = pending.pop()
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    if _JUNK_FILE.fullmatch(entry.name) or _is_sphinx_sources(entry):
                        continue
                    if entry.name.startswith(".") or entry.name == "node_modules":
                        yield Path(entry.path), _PASSED_OVER.format("it is hidden, or holds packages")
                    elif entry.is_dir(follow_symlinks=False):
                        pending.append(Path(entry.path))
                    else:
                        yield from _candidate(Path(entry.path), roots)
        except OSError as error:
            yield folder, error.strerror or "it cannot be listed"


def _is_sphinx_sources(entry: os.DirEntry[str]) -> bool:
    """Tell whether this is the folder in which Sphinx keeps the markup of the pages beside it."""
    return entry.name == "_sources" and Path(entry.path).with_name("searchindex.js").exists()


def _candidate(path: Path, roots: Sequence[Path]) -> Iterator[tuple[Path, str]]:
    if cause := unread_reason(path.name):
        yield path, cause
    elif is_secret_file(path.name):
        yield path, _PASSED_OVER.format("its name suggests that it holds secrets")
    elif not path.is_symlink():
        yield path, ""
    elif not any(Path(os.path.realpath(path)).is_relative_to(root) for root in roots):
        yield path, _PASSED_OVER.format("it is a link that leads out of the folder")


def _location(path: Path) -> str:
    return os.fsencode(path).decode("utf-8", "backslashreplace")


def _stamp(path: Path) -> str:
    """Return a text that changes when the file does. Its ctime catches an edit that restores the mtime."""
    try:
        status = path.stat()
    except OSError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _extract_file(path: Path) -> Document:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise SourceError("it is not a regular file")
        if status.st_size > MAX_BYTES:
            raise SourceError(f"it is over {MAX_BYTES // 1_000_000} MB; split it")
        return extract(path.read_bytes(), _location(path))
    except OSError as error:
        raise SourceError(error.strerror or "it cannot be read", passing=True) from None
