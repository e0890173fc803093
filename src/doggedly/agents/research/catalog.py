"""What the planner is told of the user's documents, and what the report says of those that were not read."""

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

from doggedly.core.ports.sources import Entry, SourceError, Sources, Unread
from doggedly.core.text import one_line, plural
from doggedly.retrieval.labels import short_path
from doggedly.retrieval.words import terms

_ALL = 120
_LIKELY = 40
_FOLDERS = 20
_NAMED = 20
_OF_MANY = 5


async def overview(sources: Sources, paths: Sequence[str], question: str, *, leave_out: str | None) -> str:
    """Every document if they are few. Otherwise the folders, and those that match the question best."""
    entries, lines = [each for each in await sources.catalog(paths) if each.location != leave_out], []
    if len(entries) > _ALL:
        folders = Counter(str(PurePosixPath(short_path(each.location, paths)).parent) for each in entries)
        counts = ", ".join(f"{count:,} in {folder}/" for folder, count in folders.most_common(_FOLDERS))
        lines = [
            f"{plural(len(entries), 'document')}: {counts}. Those that share most words with the question:"
        ]
        hits = await sources.search_docs(paths, terms(question), 4 * _LIKELY)
        by_location = {entry.location: entry for entry in entries}
        places = dict.fromkeys(hit.location for hit in hits if not hit.navigation)
        entries = [by_location[place] for place in places if place in by_location][:_LIKELY]
    return "\n".join([*lines, *(_line(entry, paths) for entry in entries)])


async def resolve(sources: Sources, paths: Sequence[str], name: str) -> str:
    """The location of the one document that the planner means."""
    places = [entry.location for entry in await sources.catalog(paths)]
    found = [place for place in places if name in (place, short_path(place, paths))]
    found = found or [place for place in places if place.endswith(f"/{name}")]
    if len(found) != 1:
        raise SourceError(f"{plural(len(found), 'document')} have the path {one_line(name)}")
    return found[0]


def unread_notes(left_out: Sequence[Unread], paths: Sequence[str]) -> list[str]:
    """A line for each cause, the rarest first: many pictures must not hide one contract."""
    groups: dict[tuple[bool, str], list[str]] = {}
    for each in left_out:
        groups.setdefault((each.in_part, each.cause), []).append(short_path(each.location, paths))
    notes = []
    for (in_part, cause), names in sorted(groups.items(), key=lambda item: (item[0][0], len(item[1]))):
        named = names if len(names) <= _NAMED else names[:_OF_MANY]
        more = f" and {len(names) - len(named):,} more, listed in the JSON" if len(named) < len(names) else ""
        notes.append(f"{'Read in part' if in_part else 'Not read'}: {', '.join(named)}{more}: {cause}")
    return notes


def _line(entry: Entry, paths: Sequence[str]) -> str:
    path = one_line(short_path(entry.location, paths), 200)
    title = "" if path.endswith(entry.title) else f": {one_line(entry.title)}"
    return f"{path}{title} ({plural(entry.chars, 'character')})"
