"""Fetching a page politely, and only from addresses that the user allows."""

from __future__ import annotations

import asyncio
import time
import urllib.request
from collections import defaultdict
from typing import TYPE_CHECKING

import httpx

from doggedly.core.ports.sources import Access, Document, SourceError
from doggedly.sources import addresses
from doggedly.sources.extract import extract
from doggedly.sources.transport import USER_AGENT, Pace, Response, contact, exchange

if TYPE_CHECKING:
    from protego import Protego

MAX_REDIRECTS = 5
_PUBLIC_GAP = 1.0
_PRIVATE_GAP = 0.05
_MAX_CRAWL_DELAY = 60
_ROBOTS_BYTES = 512_000
_ROBOTS_SECONDS = 3600


class Fetcher:
    def __init__(self, *, timeout: float) -> None:
        self._timeout = timeout
        self._pace = Pace()
        self._robots: dict[httpx.URL, tuple[float, Protego]] = {}
        self._asking: defaultdict[httpx.URL, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def fetch(self, url: str, access: Access) -> Document:
        try:
            final, response = await self._follow(addresses.parse(url), access, obey_robots=True)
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
        """Every hop is checked as the first was."""
        for _ in range(MAX_REDIRECTS + 1):
            allowed = await addresses.resolve(url, access)
            gap = _PUBLIC_GAP if addresses.is_public(allowed[0]) else _PRIVATE_GAP
            if obey_robots:
                gap = max(gap, await self._permission(url, access))
            await self._pace.wait(url.host, gap)
            response = await self._get(url, allowed)
            if response.status not in (301, 302, 303, 307, 308) or "location" not in response.headers:
                return url, response
            url = addresses.parse(response.headers["location"], url)
        raise SourceError(f"it redirects more than {MAX_REDIRECTS} times")

    async def _get(self, url: httpx.URL, allowed: list[str]) -> Response:
        if url.scheme in urllib.request.getproxies() and not urllib.request.proxy_bypass(url.host):
            return await exchange(httpx.Request("GET", url), timeout=self._timeout)
        request = httpx.Request(
            "GET",
            url.copy_with(host=allowed[0]),
            headers={"Host": url.netloc.decode()},
            extensions={"sni_hostname": url.raw_host.decode()},
        )
        try:
            return await exchange(request, timeout=self._timeout, direct=True)
        except SourceError as error:
            if allowed[1:] and isinstance(error.__cause__, httpx.ConnectError):
                return await self._get(url, allowed[1:])
            raise

    async def _permission(self, url: httpx.URL, access: Access) -> float:
        """The site's crawl delay, or SourceError if it forbids the page."""
        place = url.join("/robots.txt")
        async with self._asking[place]:
            if place not in self._robots or self._robots[place][0] < time.monotonic():
                self._robots[place] = time.monotonic() + _ROBOTS_SECONDS, await self._rules(place, access)
        rules = self._robots[place][1]
        if not rules.can_fetch(str(url), USER_AGENT):
            raise SourceError("the site's robots.txt forbids it")
        delay = float(rules.crawl_delay(USER_AGENT) or 0)
        if delay > _MAX_CRAWL_DELAY:
            raise SourceError(f"the site's robots.txt asks for {delay:g} seconds between requests")
        return delay

    async def _rules(self, place: httpx.URL, access: Access) -> Protego:
        """As in RFC 9309: a missing file allows everything, and a failing server nothing."""
        from protego import Protego

        _, response = await self._follow(place, access, obey_robots=False)
        if (error := response.error("robots.txt")).passing:
            raise error
        body = response.body[:_ROBOTS_BYTES] if response.status == 200 else b""
        return Protego.parse(body.decode("utf-8-sig", "replace"))
