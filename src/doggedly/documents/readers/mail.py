"""An e-mail: who wrote to whom and when, the message, and its attachments."""

import email
import email.policy
import mimetypes
from collections.abc import Iterator, Mapping, Sequence
from email.message import EmailMessage

from doggedly.base.text import one_line
from doggedly.documents.document import SourceError
from doggedly.documents.readers import Content, ReadPart, marks

_HEADERS = ("From", "To", "Cc", "Date", "Subject")


def read_eml(data: bytes, read: ReadPart) -> Content:
    message = email.message_from_bytes(data.lstrip(), policy=email.policy.default)
    headers = {name: str(message[name]) for name in _HEADERS if message[name]}
    return _content(headers, list(_parts(message)), read)


def read_msg(data: bytes, read: ReadPart) -> Content:
    """Read a message as Outlook saves it."""
    from oxmsg import Message

    message = Message.load(data)
    headers = {
        "From": message.sender,
        "To": ", ".join(f"{each.name} <{each.email_address}>" for each in message.recipients),
        "Date": message.sent_date and message.sent_date.isoformat(" "),
        "Subject": message.subject,
    }
    body = message.html_body or message.body or ""
    parts = [("", ".html" if message.html_body else ".plain", f"\ufeff{body}".encode())]
    parts += [(each.file_name or "unnamed", "", each.file_bytes or b"") for each in message.attachments]
    return _content({name: text for name, text in headers.items() if text}, parts, read)


def _parts(part: EmailMessage) -> Iterator[tuple[str, str, bytes]]:
    """Yield each part's name (none for the message itself), the suffix to read it by, and its bytes."""
    kind, name = part.get_content_type(), part.get_filename() or ""
    inner = (
        [each for each in part.get_payload() if isinstance(each, EmailMessage)] if part.is_multipart() else []
    )
    if kind == "message/rfc822" and inner:
        yield name or "a forwarded message", ".eml", inner[0].as_bytes()
    elif kind == "multipart/alternative" and inner:
        # The HTML form has the tables and what is struck out.
        yield from _parts(
            next((p for p in inner if p.get_content_subtype() in ("html", "related")), inner[0])
        )
    elif inner:
        for each in inner:
            yield from _parts(each)
    elif isinstance(data := part.get_payload(decode=True), bytes) and data.strip():
        if kind in ("text/plain", "text/html") and not name:
            yield "", f".{part.get_content_subtype()}", _as_declared(data, part.get_content_charset())
        else:
            yield name or f"unnamed{mimetypes.guess_extension(kind) or ''}", "", data


def _as_declared(data: bytes, charset: str | None) -> bytes:
    try:
        return f"\ufeff{data.decode(charset)}".encode() if charset else data
    except (LookupError, UnicodeError):
        return data


def _content(headers: Mapping[str, str], parts: Sequence[tuple[str, str, bytes]], read: ReadPart) -> Content:
    blocks = ["\n".join(f"{name}: {' '.join(text.split())}" for name, text in headers.items())]
    problems = []
    for name, suffix, data in parts:
        what = f"the attachment {one_line(name)}" if name else "the message"
        try:
            content = read(data, f"{name or 'message'}{suffix}")
        except SourceError as error:
            problems.append(f"{what} was not read: {error}")
        else:
            blocks += [f"## Attachment: {one_line(name)}" if name else "", content.text.replace("\f", "\n\n")]
            problems += [f"{what}: {problem}" for problem in content.problems]
    # Whether a message replaces a document depends on who sent it and when, so each quote carries that.
    origin = ", ".join(one_line(headers[name], 60) for name in ("From", "Date") if name in headers)
    title = f"{one_line(headers.get('Subject', 'E-mail'), 70)} ({origin})".removesuffix(" ()")
    return Content(title=title, text=marks.paragraphs(blocks), problems=problems)
