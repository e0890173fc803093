"""Which columns of an export hold a ticket's subject, its body and its fields."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from doggedly.agents.triage.desk import MAX_FIELD, MAX_TICKET, SENDER, label
from doggedly.agents.triage.markup import as_text, is_document, words
from doggedly.agents.triage.state import Column, Layout, Ticket
from doggedly.core.text import clip, one_line, storable

_BODIES = {
    *("ticket", "text", "message", "body", "description", "content", "question", "request", "details"),
    *("ticket_text", "ticket_description", "issue_description", "description_text", "email_body"),
    *("message_body", "body_text", "html_body", "comment", "inquiry", "enquiry"),
}
_SUBJECTS = ("subject", "ticket_subject", "email_subject", "summary", "title", "short_description")
_SENDERS = (
    *(SENDER, "sender_email", "from", "from_email", "from_address", "requester_email", "customer_email"),
    *("contact_email", "reporter_email", "reporter_emailaddress", "email", "email_address", "e_mail"),
)
# Anyone can choose a display name, so it is never taken for the sender.
_NAMES = ("customer", "customer_name", "requester", "requester_name", "reporter", "reporter_displayname")
USUAL = {*_BODIES, *_SUBJECTS}
_SAMPLED = 1000
_DEPTH = 4

Cells = Sequence[Any]


class Columns:
    """A table's columns by name. The keys of a nested object count too, as in `fields.summary`."""

    def __init__(self, header: Sequence[str], rows: Sequence[Cells]) -> None:
        self._header, self._rows = header, rows
        found = (
            path for cells in rows[:_SAMPLED] for n, cell in enumerate(cells) for path in _paths((n,), cell)
        )
        self._all: list[Column] = [list(path) for path in dict.fromkeys(found)]

    def name(self, column: Column) -> str:
        return ".".join([self._header[column[0]], *column[1:]])

    def named(self, name: str) -> Column:
        """A name that the user gave."""
        exact = [column for column in self._all if self.name(column) == name]
        if found := exact or self._wordiest({label(name)}):
            return found[0]
        raise ValueError(f"there is no column `{name}`. Give one of these: {self._listed()}")

    def layout(self, body: str | None, fields: Collection[str], known: Column | None) -> Layout:
        """The column of `known` routes is never part of a ticket."""
        bodies = [self.named(body)] if body else self._wordiest(_BODIES)
        bodies = [column for column in bodies if column != known]
        subject = self._first(_SUBJECTS, [*bodies, known])
        # One called "Ticket" often holds a number, and one called "Comment" may hold staff's words.
        if not body and (subject or bodies[1:]):
            bodies = [column for column in bodies if self._has_words(column)] or bodies[: not subject]
        if not bodies and not subject:
            raise ValueError(
                "no column is called `ticket`, `text`, `subject` or the like. "
                f"Give --column one of these, or add a header row: {self._listed()}"
            )
        wanted: dict[str, Sequence[str]] = {name: (name,) for name in fields}
        wanted[SENDER] = _SENDERS
        wanted.setdefault("customer", _NAMES)
        found = {name: self._first(labels, [known]) for name, labels in wanted.items()}
        return Layout(subject=subject, bodies=bodies, fields={k: v for k, v in found.items() if v})

    def describe(self, layout: Layout) -> str:
        parts = {
            "subject": [layout["subject"]] if layout["subject"] else [],
            "text": layout["bodies"],
            **{name: [column] for name, column in layout["fields"].items()},
        }
        said = (
            f"the {part} from {', or else '.join(f'`{self.name(column)}`' for column in columns)}"
            for part, columns in parts.items()
            if columns
        )
        return f"Read {'; '.join(said)}."

    def _matching(self, labels: Collection[str]) -> list[Column]:
        """A nested key is known by any ending of its path, but only where no column of the table will do."""
        for skipped in range(_DEPTH):
            endings = ((column, [self._header[column[0]], *column[1:]][skipped:]) for column in self._all)
            if found := [column for column, parts in endings if label(" ".join(parts)) in labels]:
                return found
        return []

    def _first(self, labels: Sequence[str], taken: Sequence[Column | None]) -> Column | None:
        return next((each for name in labels for each in self._matching({name}) if each not in taken), None)

    def _wordiest(self, labels: Collection[str]) -> list[Column]:
        return sorted(self._matching(labels), key=lambda column: -sum(map(len, self._texts(column))))

    def _has_words(self, column: Column) -> bool:
        return any(sum(map(str.isalpha, text)) > sum(map(str.isdigit, text)) for text in self._texts(column))

    def _texts(self, column: Column) -> Iterator[str]:
        return (as_text(cell(cells, column)) for cells in self._rows)

    def _listed(self) -> str:
        return one_line(", ".join(map(self.name, self._all)), 300)


def cell(cells: Cells, column: Column) -> Any:
    value = cells[column[0]]
    for key in column[1:]:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def ticket_of(cells: Cells, layout: Layout) -> Ticket:
    subject = words(cell(cells, layout["subject"])) if layout["subject"] else ""
    body = next(filter(None, (words(cell(cells, column)) for column in layout["bodies"])), "")
    fields = {
        name: storable(as_text(cell(cells, column))).strip() for name, column in layout["fields"].items()
    }
    return Ticket(subject=clip(subject, MAX_FIELD), ticket=clip(body, MAX_TICKET), fields=fields)


def _paths(path: tuple[Any, ...], value: Any) -> Iterator[tuple[Any, ...]]:
    if isinstance(value, dict) and not is_document(value) and len(path) < _DEPTH:
        for key, inner in value.items():
            yield from _paths((*path, key), inner)
    else:
        yield path
