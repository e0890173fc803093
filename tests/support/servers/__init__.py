"""A strict, scripted model server on loopback. It shows the harness at work, never a model's quality.

    with ModelServer(["hello", {"verdict": "approve"}, calls(("read_file", {"path": "a.py"}))]) as server:
        ...  # --model openai:any --base-url {server.url}
    server.requests[0].system

One server speaks every protocol, so `server.url` suits every provider.

A script is a list of replies, or a function from `Seen` to a reply (called from many threads). A reply is
a string, a dict (sent as JSON text), `calls(...)`, `Say(...)` for a cut, a refusal or a delay, or `Fail(...)`
for an HTTP error.

A request that the real service would refuse gets a 400 and uses no reply. That, a script that runs out and
one that raises are kept in `server.problems`, and fail the `with` block; clear the list if they are expected.
A refusal that a client can only learn of by trying is no problem.

`key` is the API key to demand. `pages` gives other routes fixed JSON, such as `{"/api/show": {...}}`.
With `streams=False` it answers a request for a stream with plain JSON, as some servers do.
"""

import json
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain
from typing import Any, Self
from urllib.parse import unquote

from tests.support.servers import clouds, protocols, streams
from tests.support.servers.protocols import Negotiable, Refused
from tests.support.servers.scripts import Fail, Say, Seen, Turn

__all__ = ["Fail", "ModelServer", "Say", "Seen", "Turn", "calls"]

Scripted = str | dict[str, Any] | Say | Fail
_EVENTS = streams.EVENTS | clouds.EVENTS


def calls(*wanted: tuple[str, dict[str, Any] | str], text: str = "") -> Say:
    """Tool calls, each a name and its arguments. Arguments given as a string are sent as they are."""
    return Say(text, tool_calls=wanted)


class ModelServer:
    def __init__(
        self,
        script: Iterable[Scripted] | Callable[[Seen], Scripted] = (),
        *,
        key: str | None = None,
        pages: Mapping[str, Any] | None = None,
        streams: bool = True,
    ) -> None:
        self.requests: list[Seen] = []
        """Every chat request that was well formed, in order of arrival."""
        self.problems: list[str] = []
        self._script = script if callable(script) else iter(script)
        self._key = key
        self._streams = streams
        self._pages = dict(pages or {})
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._http = _Http(("127.0.0.1", 0), _Handler)
        self._http.answer = self._answer
        self.root = f"http://127.0.0.1:{self._http.server_port}"
        self.url = f"{self.root}/v1"

    def __enter__(self) -> Self:
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()
        if self.problems and kind is None:
            raise AssertionError("\n".join(self.problems))

    def _answer(self, path: str, headers: dict[str, str], body: Any) -> tuple[int, Mapping[str, str], Any]:
        if unquote(path) in self._pages:
            return 200, {}, self._pages[unquote(path)]
        protocol = protocols.ROUTES.get(path.removeprefix("/openai"))
        if protocol is None and body is not None:
            protocol, body = clouds.route(path, body)
        if protocol is None or body is None:
            return 404, {}, {"error": "no such route"}
        sent = (
            headers.get("x-api-key")
            or headers.get("x-goog-api-key")
            or headers.get("authorization", "").removeprefix("Bearer ")
        )
        try:
            if self._key is not None and sent != self._key:
                reply: Say | Fail = Fail(401, f"Incorrect API key provided: {sent}", code="invalid_api_key")
            else:
                seen = protocol.read(body, headers)
                reply = self._next(seen)
        except Negotiable as error:
            reply = Fail(400, str(error))
        except Exception as error:
            self.problems.append(str(error) if isinstance(error, Refused) else repr(error))
            reply = Fail(400, self.problems[-1])
        self._closing.wait(reply.delay)
        if isinstance(reply, Fail):
            return reply.status, reply.headers, protocol.error(reply) if reply.body is None else reply.body
        whole = protocol.write(reply, seen)
        if not (self._streams and body.get("stream") and seen.protocol in _EVENTS):
            return 200, {}, whole
        events = list(_EVENTS[seen.protocol](whole, body))
        if reply.breaks or reply.then:
            events = [*events[:-3], *filter(None, [reply.then])]
        return 200, {}, self._paced(events, reply.pace)

    def _paced(self, events: list[str], pace: float) -> Iterator[str]:
        for event in events:
            yield event
            self._closing.wait(pace)

    def _next(self, seen: Seen) -> Say | Fail:
        with self._lock:
            self.requests.append(seen)
            reply = None if callable(self._script) else next(self._script, None)
        if callable(self._script):
            reply = self._script(seen)
        if reply is None:
            raise Refused(f"The script has no reply for: {seen.last[:200]!r}")
        if isinstance(reply, Say | Fail):
            return reply
        return Say(reply if isinstance(reply, str) else json.dumps(reply))


class _Http(ThreadingHTTPServer):
    request_queue_size = 1024
    answer: Callable[[str, dict[str, str], Any], tuple[int, Mapping[str, str], Any]]

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # clients are killed on purpose
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Http

    def do_GET(self) -> None:
        self._respond(None)

    def do_POST(self) -> None:
        length = int(self.headers.get("content-length", 0))
        data = self.rfile.read(length)
        if len(data) == length:
            self._respond(json.loads(data))

    def _respond(self, body: Any) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        status, extra, answer = self.server.answer(self.path.partition("?")[0], headers, body)
        if isinstance(answer, Iterator):
            self._stream(answer)
            return
        data = answer if isinstance(answer, str | bytes) else json.dumps(answer)
        data = data.encode() if isinstance(data, str) else data
        self.send_response(status)
        for name, value in {"content-type": "application/json", **extra}.items():
            self.send_header(name, value)
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def _stream(self, events: Iterator[str]) -> None:
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for event in chain(events, [""]):
            data = event if isinstance(event, bytes) else event.encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def log_message(self, format: str, *args: Any) -> None:
        """Quiet."""
