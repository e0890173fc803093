"""Each service is a loopback server that gives its documented replies."""

import json

import pytest

from doggedly.base.errors import Broken, DoggedlyError
from doggedly.base.settings import Settings
from doggedly.documents import open_sources
from doggedly.documents.document import SourceError
from tests.support.sites import Page, Site

HITS = [{"title": "A", "url": "https://a.example/", "content": "…"}, {"title": "No address"}]


@pytest.fixture
def site(monkeypatch):
    with Site() as site:
        for name in ("SEARXNG", "TAVILY", "BRAVE"):
            monkeypatch.setenv(f"{name}_URL", site.url)
            monkeypatch.setenv(f"{name}_API_KEY", "key-123")
        yield site


@pytest.fixture
def search(site, home):
    def search(service, reply, query="old & new"):
        site.pages = {"/res/v1/web/search" if service == "brave" else "/search": reply}
        return open_sources(home, Settings()).search_web(service, query, 5)

    return search


async def test_searxng(search, site):
    assert await search("searxng", {"results": HITS, "unresponsive_engines": [["x", "timeout"]]}) == [
        HITS[0]["url"]
    ]
    assert site.visits[0].query == {"q": "old & new", "format": "json"}


async def test_tavily(search, site):
    assert await search("tavily", {"query": "", "results": HITS}) == [HITS[0]["url"]]
    visit = site.visits[0]
    assert (visit.method, visit.headers["Authorization"]) == ("POST", "Bearer key-123")
    assert json.loads(visit.body)["query"] == "old & new"


async def test_brave_gets_a_query_within_its_limits(search, site):
    assert await search("brave", {"type": "search", "web": {"results": HITS}}, "word " * 99) == [
        HITS[0]["url"]
    ]
    assert site.visits[0].headers["X-Subscription-Token"] == "key-123"
    assert len(site.visits[0].query["q"].split()) == 50


@pytest.mark.parametrize(
    ("service", "reply"),
    [
        ("searxng", {"results": [], "unresponsive_engines": []}),
        ("tavily", {"results": []}),
        ("brave", {"type": "search"}),
    ],
)
async def test_finding_nothing_is_no_error(search, service, reply):
    assert await search(service, reply) == []


@pytest.mark.parametrize(
    ("service", "reply", "passing"),
    [
        ("searxng", {"results": [], "unresponsive_engines": [["google", "CAPTCHA"]]}, True),
        ("searxng", "<html>Prove that you are human</html>", True),
        ("searxng", Page(status=500), True),
        ("tavily", Page({"detail": {"error": "Too many"}}, 429), True),
        ("tavily", Page({"detail": {"error": "Bad"}}, 400), False),
        ("brave", Page({"type": "ErrorResponse", "error": {"code": "RATE_LIMITED"}}, 429), True),
        ("brave", {"type": "ErrorResponse"}, True),
    ],
)
async def test_being_blocked_is_one(search, service, reply, passing):
    with pytest.raises(SourceError, match="blocked") as error:
        await search(service, reply)
    assert error.value.passing == passing


@pytest.mark.parametrize(
    ("service", "reply", "fix"),
    [
        ("searxng", Page(status=403), "search.formats"),
        ("tavily", Page({"detail": {"error": "Unauthorized: key-123"}}, 401), "TAVILY_API_KEY"),
        ("tavily", Page(status=432), "quota"),
        ("brave", Page({"error": {"code": "SUBSCRIPTION_TOKEN_INVALID"}}, 422), "BRAVE_API_KEY"),
    ],
)
async def test_what_only_the_user_can_mend(search, service, reply, fix):
    with pytest.raises(Broken, match=fix) as error:
        await search(service, reply)
    assert "key-123" not in str(error.value)


@pytest.mark.parametrize(("service", "variable"), [("tavily", "TAVILY_API_KEY"), ("searxng", "SEARXNG_URL")])
async def test_nothing_is_sent_without_a_key_or_an_address(
    search, site, home, monkeypatch, service, variable
):
    monkeypatch.delenv(variable)
    with pytest.raises(DoggedlyError, match=variable):
        open_sources(home, Settings()).check(service=service, fetches=False)
    with pytest.raises(Broken, match=variable):
        await search(service, {"results": HITS})
    assert site.visits == []
