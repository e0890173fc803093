"""Listening, and who gets in: the right Host, no foreign Origin, and the token."""

import hmac
import os
import secrets
import socket
from collections.abc import Collection
from ipaddress import ip_address
from urllib.parse import urlsplit

import uvicorn
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from doggedly.base.errors import DoggedlyError
from doggedly.base.text import one_line
from doggedly.server.errors import problem

MAX_BODY_BYTES = 2_000_000
# These say nothing about any run. A browser cannot send a token when it loads a page.
_OPEN = ("/", "/health", "/openapi.json")
_OPEN_FOLDER = "/page/"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}

_SHORTEST_PUBLIC_TOKEN = 16


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def host_of(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        return ""
    return "" if "@" in parts.netloc else parts.hostname or ""


class Gate:
    """Checks a request's Host, Origin, size and token, before any of its body is read."""

    def __init__(self, app: ASGIApp, *, token: str, host_names: Collection[str]) -> None:
        self._app = app
        self._token = token.encode()
        self._host_names = host_names

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._refusal(scope) or self._app)(scope, receive, send_guarded)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        name = host_of(f"//{host}")
        # Another site can point its own name at this machine, and would then count as the same origin.
        if not (is_loopback(name) or name in self._host_names or name == scope["server"][0]):
            return problem(403, f"This server is not called `{one_line(host)}`. Add it with --host-name.")
        own = (None, f"http://{host}", f"https://{host}")
        if origin not in own and origin.removeprefix("https://") not in self._host_names:
            return problem(403, "A page on another site may not call this server.")
        if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return problem(413, f"The body is over {MAX_BODY_BYTES:,} bytes. Send less.")
        if scope["path"] in _OPEN or scope["path"].startswith(_OPEN_FOLDER):
            return None
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and hmac.compare_digest(token.strip().encode(), self._token):
            return None
        message = "Send the server's token as `Authorization: Bearer TOKEN`."
        return problem(401, message, {"WWW-Authenticate": "Bearer"})


def choose_token(host: str) -> tuple[str, bool]:
    """Return the token, and whether it was made here. It leaves the environment, which tools could read."""
    token = os.environ.pop("DOGGEDLY_TOKEN", "").strip()
    if not token:
        return secrets.token_urlsafe(32), True
    if not (token.isascii() and token.isprintable()):
        raise DoggedlyError("DOGGEDLY_TOKEN must be printable ASCII. Unset it, and one is made.")
    if len(token) < _SHORTEST_PUBLIC_TOKEN and not is_loopback(host):
        raise DoggedlyError(
            f"Beyond loopback, DOGGEDLY_TOKEN needs {_SHORTEST_PUBLIC_TOKEN} characters or more. "
            "Make one with `openssl rand -hex 32`."
        )
    return token, False


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, UnicodeError, TypeError) as error:
        number = getattr(error, "errno", None) or 0
        why = os.strerror(number) if number > 0 else error
        raise DoggedlyError(
            f"Cannot listen on {host}, port {port}: {why}. Check --host, or take a free port with --port 0."
        ) from None
    # Connections inherit it. Without it a reply's body waits some 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def web_server(app: ASGIApp) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_level="warning",
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=75,  # longer than clients and proxies keep a connection, so they close it first
        timeout_graceful_shutdown=3,
    )
    return uvicorn.Server(config)
