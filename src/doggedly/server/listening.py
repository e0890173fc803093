"""The server's socket, its token, and the web server that listens there."""

import os
import secrets
import socket

import uvicorn
from starlette.types import ASGIApp

from doggedly.base.errors import DoggedlyError
from doggedly.server.gate import is_loopback

_SHORTEST_PUBLIC_TOKEN = 16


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
