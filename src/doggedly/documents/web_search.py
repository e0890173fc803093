"""Web search through SearXNG, Tavily or Brave. Keys are read from the environment at each call."""

from __future__ import annotations

import json
import os
from typing import Any

import httpx

from doggedly.base.errors import Broken, DoggedlyError
from doggedly.base.text import one_line
from doggedly.documents.document import SourceError
from doggedly.documents.web import RateLimiter, Response, parse_url, send_request

_HOSTED_SEARCH = {"tavily": "https://api.tavily.com", "brave": "https://api.search.brave.com"}
_SEARCH_GAPS = {"searxng": 0.25, "tavily": 0.6, "brave": 1.0}


def credentials(service: str) -> tuple[str, str]:
    """Read a search service's address and key from the environment."""
    prefix = service.upper()
    url = os.environ.get(f"{prefix}_URL", "").strip() or _HOSTED_SEARCH.get(service, "")
    key = os.environ.get(f"{prefix}_API_KEY", "").strip()
    try:
        parse_url(url)
    except SourceError:
        raise DoggedlyError(f"Set {prefix}_URL to the http or https address of your {service}.") from None
    if service in _HOSTED_SEARCH and not (key and key.isascii() and key.isprintable()):
        raise DoggedlyError(f"Searching with {service} needs a key. Set {prefix}_API_KEY.")
    return url.rstrip("/").removesuffix("/search") if service == "searxng" else url.rstrip("/"), key


class WebSearch:
    """Searches through SearXNG, Tavily or Brave. Keys are read from the environment at each call."""

    def __init__(self, *, timeout: float) -> None:
        self._timeout = timeout
        self._pace = RateLimiter()

    async def search(self, service: str, query: str, limit: int) -> list[str]:
        try:
            request = _search_request(service, " ".join(query.split()[:50])[:400], limit)
        except DoggedlyError as error:
            raise Broken(str(error)) from None
        await self._pace.wait(service, _SEARCH_GAPS[service])
        try:
            response = await send_request(request, timeout=self._timeout)
        except SourceError as error:
            raise SourceError(f"{service} could not be reached: {error}", passing=error.passing) from None
        if response.status != 200:
            raise _search_error(service, response)
        try:
            return _result_urls(service, json.loads(response.body))[:limit]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise SourceError(
                f"the search was blocked: {service} answered with something other than results", passing=True
            ) from None


def _search_request(service: str, query: str, limit: int) -> httpx.Request:
    url, key = credentials(service)
    if service == "tavily":
        body = {"query": query, "max_results": limit, "search_depth": "basic"}
        return httpx.Request("POST", f"{url}/search", json=body, headers={"Authorization": f"Bearer {key}"})
    if service == "brave":
        headers = {"X-Subscription-Token": key, "Accept": "application/json"}
        parameters = {"q": query, "count": str(limit)}
        return httpx.Request("GET", f"{url}/res/v1/web/search", params=parameters, headers=headers)
    return httpx.Request("GET", f"{url}/search", params={"q": query, "format": "json"})


def _result_urls(service: str, reply: Any) -> list[str]:
    if service == "brave" and reply["type"] == "search":
        reply = reply.get("web") or {"results": []}
    urls = [result["url"] for result in reply["results"] if isinstance(result.get("url"), str)]
    if not urls and (silent := reply.get("unresponsive_engines")):
        engines = one_line("; ".join(": ".join(map(str, engine)) for engine in silent), 200)
        raise SourceError(f"the search was blocked: {service}'s engines failed ({engines})", passing=True)
    return list(dict.fromkeys(urls))


def _search_error(service: str, response: Response) -> Exception:
    """Make the error for a refused search. It does not show the body, which may repeat the key."""
    status = response.status
    if service == "searxng" and status == 403:
        return Broken(
            "The search was blocked: searxng answered 403. "
            "Add `json` to `search.formats` in its settings.yml, then resume."
        )
    if service in _HOSTED_SEARCH and (status in (401, 403) or b"SUBSCRIPTION_TOKEN_INVALID" in response.body):
        return Broken(
            f"{service} refused the API key ({status}). Correct {service.upper()}_API_KEY and resume."
        )
    if status in (402, 432, 433) or (status == 429 and b"QUOTA_LIMITED" in response.body):
        return Broken(f"The quota at {service} is spent ({status}). Raise it or wait, then resume.")
    return response.error(f"the search was blocked: {service}")
