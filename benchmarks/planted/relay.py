"""The one way from a tool to the model: it adds the key, and logs, counts and caps every tool alike."""

import asyncio
import json
import secrets
import time
from contextlib import closing, suppress
from http.client import parse_headers
from io import BytesIO

import httpx

from benchmarks.planted.allowance import Allowance

_CALLS = ("/chat/completions", "/responses", "/messages", "/api/chat")
_QUESTIONS = ("/models", "/props", "/api/show", "/api/version")
_PASSED_ON = ("content-type", "anthropic-version", "anthropic-beta", "retry-after")
_OUTAGES = (401, 402, 403, 429, 502, 503, 504, 529)


class Relay:
    def __init__(self, provider, endpoint, log, most_tokens):
        self.calls = self.input_tokens = self.output_tokens = 0
        self.allowance = Allowance(most_tokens)
        self.refused = asyncio.Event()
        """Set when the tool calls with nothing left. The call that passed the cap was answered in full."""
        self.outage = None
        """Why the last call got no answer, when that is no fault of the tool's."""
        self._endpoint, self._log = endpoint, log
        self._secret = f"/{secrets.token_hex(16)}"  # other users of this machine can reach the port
        self._key = {"authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
        if endpoint.key and provider == "anthropic" and endpoint.key_variable != "ANTHROPIC_AUTH_TOKEN":
            self._key = {"x-api-key": endpoint.key}

    def url(self, port):
        """Stands for the endpoint's own URL."""
        return f"http://127.0.0.1:{port}{self._secret}{self._endpoint.url.removeprefix(self._endpoint.root)}"

    async def serve(self, reader, writer):
        """One request a connection. If the tool hangs up, so do we, and the model stops writing."""
        with closing(writer), suppress(ConnectionError, asyncio.IncompleteReadError, asyncio.CancelledError):
            method, target, _ = (await reader.readuntil(b"\r\n")).decode().split(" ")
            headers = parse_headers(BytesIO(await reader.readuntil(b"\r\n\r\n")))
            body = await reader.readexactly(int(headers.get("content-length", 0)))
            path = target.partition("?")[0].removeprefix(self._secret)
            if not (target.startswith(self._secret) and path.removeprefix("/v1") in _CALLS + _QUESTIONS):
                writer.write(_head(404, {}))
                return
            if path.endswith(_CALLS) and not self.allowance.affords(body):
                self.refused.set()
                await reader.read()  # no answer, so that the tool does nothing more before it is stopped
                return
            forwarding = asyncio.create_task(self._forward(method, path, headers, body, writer))
            hangup = asyncio.create_task(reader.read())
            hangup.add_done_callback(lambda task: (task.cancelled() or task.exception(), forwarding.cancel()))
            await forwarding

    async def _forward(self, method, path, headers, body, writer):
        url, started, answer, status = self._endpoint.root + path, time.monotonic(), b"", None
        options = {"trust_env": not self._endpoint.loopback, "verify": url.startswith("https")}
        try:
            async with (
                httpx.AsyncClient(timeout=None, **options) as http,
                http.stream(method, url, headers=_some(headers) | self._key, content=body) as response,
            ):
                writer.write(_head(status := response.status_code, response.headers))
                async for chunk in response.aiter_bytes():
                    answer += chunk
                    writer.write(chunk)
        except httpx.HTTPError as error:
            writer.write(b"" if status else _head(502, {}))
            status, answer = 502, repr(error).encode()
        finally:
            if path.endswith(_CALLS):
                self._count(body, status, answer.decode(errors="replace"), time.monotonic() - started)

    def _count(self, body, status, answer, seconds):
        """A call that the time limit cut short counts, but its tokens are not known."""
        self.outage = f"HTTP {status}: {answer[:200]}" if status in _OUTAGES else None
        read, written = tokens(answer)
        self.calls += status in (200, None)
        self.input_tokens += read
        self.output_tokens += written
        if read or written:
            self.allowance.charge(body, read, written)
        entry = {"status": status, "seconds": round(seconds, 1), "request": body.decode(errors="replace")}
        entry |= {"read": read, "written": written, "spent": self.allowance.spent}
        with self._log.open("a") as file:
            print(json.dumps(entry | {"reply": answer}), file=file)


def _some(headers):
    return {name: headers[name] for name in _PASSED_ON if name in headers}


def _head(status, headers):
    lines = [f"{name}: {value}\r\n" for name, value in (_some(headers) | {"connection": "close"}).items()]
    return f"HTTP/1.1 {status} Relayed\r\n{''.join(lines)}\r\n".encode()


def tokens(answer):
    """Read (cached ones included) and written, from a whole reply or from the events of a stream."""
    read = ("prompt_tokens", "prompt_eval_count", "input_tokens")
    cached = ("cache_read_input_tokens", "cache_creation_input_tokens")
    written = ("completion_tokens", "eval_count", "output_tokens")
    counts = [(0, 0)]
    for text in (answer, *answer.splitlines()):
        with suppress(ValueError, AttributeError):
            reply = json.loads(text.removeprefix("data:"))
            holders = (reply, reply.get("response") or {}, reply.get("message") or {})
            usage = next((each["usage"] for each in holders if each.get("usage")), reply)
            counts.append([sum(usage.get(key) or 0 for key in keys) for keys in (read + cached, written)])
    return tuple(map(max, zip(*counts, strict=True)))
