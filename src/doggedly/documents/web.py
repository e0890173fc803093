"""Fetching web pages politely, and only from addresses that the user allows."""

from __future__ import annotations

import asyncio
import importlib.metadata
import os
import re
import socket
import ssl
import time
import urllib.request
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import TYPE_CHECKING

import httpx

from doggedly.documents.document import Access, Document, SourceError
from doggedly.documents.extract import extract, gunzip

if TYPE_CHECKING:
    from protego import Protego

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")  # Older Pythons call most of it global.

USER_AGENT = "doggedly"
MAX_BYTES = 30_000_000

MAX_REDIRECTS = 5
_PUBLIC_GAP = 1.0
_PRIVATE_GAP = 0.05
_MAX_CRAWL_DELAY = 60
_ROBOTS_BYTES = 512_000
_ROBOTS_SECONDS = 3600


def is_public(address: str) -> bool:
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        wrapped = IPv4Address(int(ip) & 0xFFFFFFFF) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour
        return is_public(str(wrapped)) if wrapped else ip in _GLOBAL_UNICAST and ip.is_global
    return ip.is_global and not ip.is_multicast and ip not in _PROTOCOL_ASSIGNMENTS


def parse_url(url: str, base: httpx.URL | None = None) -> httpx.URL:
    try:
        parsed = base.join(url) if base else httpx.URL(url)
        if parsed.scheme in ("http", "https") and parsed.host and 0 <= (parsed.port or 0) < 65536:
            return parsed.copy_with(fragment=None)
    except (httpx.InvalidURL, ValueError):
        pass
    raise SourceError(f"refused: {url[:200]} is not an http or https address")


async def allowed_addresses(url: httpx.URL, access: Access) -> list[str]:
    """Look up a host's addresses, all of them allowed. Connect to these: a second look-up could differ."""
    port = url.port or (443 if url.scheme == "https" else 80)
    try:
        found = await asyncio.get_running_loop().getaddrinfo(url.raw_host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        passing = getattr(error, "errno", None) == socket.EAI_AGAIN
        raise SourceError(f"the host {url.host} was not found", passing=passing) from None
    addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
    host = f"[{url.host}]" if ":" in url.host else url.host
    allowed = access.private or host in access.hosts or f"{host}:{port}" in access.hosts
    if not allowed and not all(map(is_public, addresses)):
        raise SourceError(
            f"refused: {host} is a private address. "
            f"To allow it, pass --allow-host {host}:{port} or --allow-private"
        )
    return addresses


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


class RateLimiter:
    """Keeps the starts of requests to one place apart."""

    def __init__(self) -> None:
        self._free: dict[str, float] = {}

    async def wait(self, place: str, gap: float) -> None:
        now = time.monotonic()
        start = max(now, self._free.get(place, now))
        self._free[place] = start + gap
        await asyncio.sleep(start - now)


async def send_request(request: httpx.Request, *, timeout: float, direct: bool = False) -> Response:
    """Make one request, bounded in size and time.

    It follows no redirect and keeps no cookie or connection. `direct` ignores the environment's proxy.
    """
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
    """Name the client, its version and how to reach whoever runs it, in the form Wikimedia asks for."""
    return f"{USER_AGENT}/{_version()} ({'; '.join(filter(None, [contact(), 'research bot']))})"


@cache
def _version() -> str:
    return importlib.metadata.version("doggedly")


@cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()


class Fetcher:
    """Fetches pages, obeying robots.txt, and only from addresses that the user allows."""

    def __init__(self, *, timeout: float) -> None:
        self._timeout = timeout
        self._pace = RateLimiter()
        self._robots: dict[httpx.URL, tuple[float, Protego]] = {}
        self._asking: defaultdict[httpx.URL, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def fetch(self, url: str, access: Access) -> Document:
        try:
            final, response = await self._follow(parse_url(url), access, obey_robots=True)
            if response.status in (403, 429) and not contact():
                raise response.error("the server", hint="Some ask for a contact: set DOGGEDLY_CONTACT")
            if response.status != 200:
                raise response.error("the server")
            media = response.headers.get("content-type", "unknown").lower()
            location = str(final.copy_with(userinfo=b""))
            return await asyncio.to_thread(extract, response.body, location, media=media)
        except SourceError as error:
            raise SourceError(
                f"{url}: {error}", passing=error.passing, retry_after=error.retry_after
            ) from None

    async def _follow(
        self, url: httpx.URL, access: Access, *, obey_robots: bool
    ) -> tuple[httpx.URL, Response]:
        """Follow redirects, checking every hop as the first was."""
        for _ in range(MAX_REDIRECTS + 1):
            allowed = await allowed_addresses(url, access)
            gap = _PUBLIC_GAP if is_public(allowed[0]) else _PRIVATE_GAP
            if obey_robots:
                gap = max(gap, await self._crawl_delay(url, access))
            await self._pace.wait(url.host, gap)
            response = await self._get(url, allowed)
            if response.status not in (301, 302, 303, 307, 308) or "location" not in response.headers:
                return url, response
            url = parse_url(response.headers["location"], url)
        raise SourceError(f"it redirects more than {MAX_REDIRECTS} times")

    async def _get(self, url: httpx.URL, allowed: list[str]) -> Response:
        if url.scheme in urllib.request.getproxies() and not urllib.request.proxy_bypass(url.host):
            return await send_request(httpx.Request("GET", url), timeout=self._timeout)
        request = httpx.Request(
            "GET",
            url.copy_with(host=allowed[0]),
            headers={"Host": url.netloc.decode()},
            extensions={"sni_hostname": url.raw_host.decode()},
        )
        try:
            return await send_request(request, timeout=self._timeout, direct=True)
        except SourceError as error:
            if allowed[1:] and isinstance(error.__cause__, httpx.ConnectError):
                return await self._get(url, allowed[1:])
            raise

    async def _crawl_delay(self, url: httpx.URL, access: Access) -> float:
        """Return the site's crawl delay, or raise SourceError if it forbids the page."""
        place = url.join("/robots.txt")
        async with self._asking[place]:
            if place not in self._robots or self._robots[place][0] < time.monotonic():
                self._robots[place] = (
                    time.monotonic() + _ROBOTS_SECONDS,
                    await self._fetch_robots(place, access),
                )
        rules = self._robots[place][1]
        if not rules.can_fetch(str(url), USER_AGENT):
            raise SourceError("the site's robots.txt forbids it")
        delay = float(rules.crawl_delay(USER_AGENT) or 0)
        if delay > _MAX_CRAWL_DELAY:
            raise SourceError(f"the site's robots.txt asks for {delay:g} seconds between requests")
        return delay

    async def _fetch_robots(self, place: httpx.URL, access: Access) -> Protego:
        """Fetch robots.txt. As in RFC 9309, a missing file allows all, and a failing server nothing.

        As in RFC 9309, a missing file allows everything, and a failing server nothing.
        """
        from protego import Protego

        _, response = await self._follow(place, access, obey_robots=False)
        if (error := response.error("robots.txt")).passing:
            raise error
        body = response.body[:_ROBOTS_BYTES] if response.status == 200 else b""
        return Protego.parse(body.decode("utf-8-sig", "replace"))
