"""A web site on loopback, and small documents to put on it or on disk."""

import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Page:
    body: str | bytes | dict = ""
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0


@dataclass
class Visit:
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        """Clients hang up, or are killed, on purpose."""


class Site:
    """`pages` maps a path to a body, a Page, a function of the Visit, or a list whose last item repeats."""

    def __init__(self, pages=None, *, tls=None):
        self.pages, self.visits = pages or {}, []
        site = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                site._answer(self)

            do_POST = do_GET

            def log_message(self, *_):
                pass

        self._server = _Server(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.host = f"127.0.0.1:{self.port}"
        self.url = f"http://{self.host}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def paths(self):
        return [visit.path for visit in self.visits if visit.path != "/robots.txt"]

    def _answer(self, handler):
        url = urlsplit(handler.path)
        sent = handler.rfile.read(int(handler.headers.get("Content-Length", 0)))
        visit = Visit(handler.command, url.path, dict(parse_qsl(url.query)), handler.headers, sent)
        self.visits.append(visit)
        page = self.pages.get(url.path, Page(status=404))
        if isinstance(page, list):
            page = page.pop(0) if page[1:] else page[0]
        page = page(visit) if callable(page) else page
        page = page if isinstance(page, Page) else Page(page)
        body = json.dumps(page.body) if isinstance(page.body, dict) else page.body
        body = body.encode() if isinstance(body, str) else body
        time.sleep(page.delay)
        handler.send_response(page.status)
        for name, value in {
            "Content-Type": "text/plain",
            "Content-Length": len(body),
            **page.headers,
        }.items():
            handler.send_header(name, str(value))
        handler.end_headers()
        handler.wfile.write(body)


def redirect(location):
    return Page(status=302, headers={"Location": location})


def put(x, y, text, size=10):
    return f"BT /F1 {size} Tf {x} {y} Td ({text}) Tj ET"


def pdf(*pages):
    """A page is a line of text, or a list of what `put` gives. "" makes a scan, and None a damaged page."""
    kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    for number, text in enumerate(pages):
        stream = "\n".join(text) if isinstance(text, list) else put(20, 700, text)
        page = (
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] "
            f"/Resources << /Font << /F1 3 0 R >> >> /Contents {5 + 2 * number} 0 R >>"
        )
        objects += [
            "42" if text is None else page,
            f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream",
        ]
    body, table = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    size = len(objects) + 1
    trailer = f"trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n"
    return f"{body}xref\n0 {size}\n{table}{trailer}".encode()
