"""Who gets in: the right Host, no foreign Origin, and the token. Checked before any body is read."""

import hmac
from collections.abc import Collection
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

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
