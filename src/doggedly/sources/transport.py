"""One HTTP exchange, bounded in size and time, and the pacing of many."""

import asyncio
import importlib.metadata
import os
import re
import ssl
import time
from dataclasses import dataclass
from functools import cache

import httpx

from doggedly.core.ports.sources import SourceError
from doggedly.sources.extract import gunzip

USER_AGENT = "doggedly"
MAX_BYTES = 30_000_000


@dataclass(frozen=True)
class Response:
    status: int
    headers: httpx.Headers
    body: bytes

    def error(self, what: str, *, hint: str = "") -> SourceError:
        wait = self.headers.get("retry-after", "")
        said = f"{what} answered {self.status} {httpx.codes.get_reason_phrase(self.status)}".strip()
        return SourceError(
            f"{said}. {hint}" if hint else said,
            passing=self.status in (408, 425, 429) or self.status >= 500,
            retry_after=float(wait) if wait.isdecimal() and len(wait) < 9 else None,
            status=self.status,
        )


class Pace:
    """Keeps the starts of requests to one place apart."""

    def __init__(self) -> None:
        self._free: dict[str, float] = {}

    async def wait(self, place: str, gap: float) -> None:
        now = time.monotonic()
        turn = max(now, self._free.get(place, now))
        self._free[place] = turn + gap
        await asyncio.sleep(turn - now)


async def exchange(request: httpx.Request, *, timeout: float, direct: bool = False) -> Response:
    """Follows no redirect and keeps no cookie or connection. `direct` ignores the environment's proxy."""
    # SearXNG's limiter takes a request for a bot's unless it accepts HTML and names a language.
    request.headers.setdefault("Accept", "text/html, application/json;q=0.9, */*;q=0.8")
    request.headers.update(
        {"User-Agent": _user_agent(), "Accept-Encoding": "gzip", "Accept-Language": "en, *;q=0.5"}
    )
    try:
        async with (
            asyncio.timeout(timeout),
            httpx.AsyncClient(verify=_certificates(), trust_env=not direct, timeout=None) as client,
        ):
            response = await client.send(request, stream=True)
            body = bytearray()
            # Raw, because httpx would unpack without a limit.
            async for chunk in response.aiter_raw():
                body += chunk
                if len(body) > MAX_BYTES:
                    raise SourceError(f"it is over {MAX_BYTES // 1_000_000} MB")
    except TimeoutError:
        raise SourceError(f"no whole answer came in {timeout:g} seconds", passing=True) from None
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError) as error:
        cause = str(error) or type(error).__name__
        raise SourceError(f"the connection failed ({cause})", passing="CERTIFICATE" not in cause) from error
    packed = body and response.headers.get("content-encoding", "").lower() in ("gzip", "deflate")
    content = gunzip(bytes(body), MAX_BYTES) if packed else bytes(body)
    return Response(response.status_code, response.headers, content)


def contact() -> str:
    return re.sub(r"[^ -~]|[()]", "", os.environ.get("DOGGEDLY_CONTACT", "")).strip()


def _user_agent() -> str:
    """In the form that Wikimedia asks for: the client, its version, and how to reach whoever runs it."""
    return f"{USER_AGENT}/{_version()} ({'; '.join(filter(None, [contact(), 'research bot']))})"


@cache
def _version() -> str:
    return importlib.metadata.version("doggedly")


@cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()
