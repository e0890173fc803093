"""The guard meets only this test's own servers. Other addresses are classified, never contacted."""

import asyncio
import gzip
import socket
import ssl
import subprocess

import pytest

from doggedly.documents import web
from doggedly.documents.document import Access, SourceError
from doggedly.documents.web import Fetcher, is_public
from tests.support.needs import need
from tests.support.sites import Page, Site, redirect


@pytest.fixture
def site():
    with Site({"/page": "The bridge opened."}) as site:
        yield site


def fetch(site, path, timeout=20):
    return Fetcher(timeout=timeout).fetch(site.url + path, Access(hosts=[site.host]))


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "0.0.0.0"),
        *("224.0.0.1", "192.0.0.192", "::1", "::", "fe80::1", "fd00::1", "fec0::1", "ff02::1", "::7f00:1"),
        *("::ffff:10.0.0.1", "64:ff9b::7f00:1", "2002:a00:1::"),
    ],
)
def test_private_addresses(address):
    assert not is_public(address)


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::5db8:d822"])
def test_public_addresses(address):
    assert is_public(address)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"])
async def test_a_private_address_is_refused_before_any_request(site, host):
    with pytest.raises(SourceError, match=r"private address.*--allow-private"):
        await Fetcher(timeout=20).fetch(f"http://{host}:{site.port}/page", Access())
    assert site.visits == []


@pytest.mark.parametrize("path", ["/go", "/robots.txt"])
async def test_a_redirect_cannot_leave_what_was_allowed(site, path):
    with Site({"/secret": "The secret."}) as other:
        site.pages[path] = redirect(f"{other.url}/secret")
        with pytest.raises(SourceError, match="private address"):
            await fetch(site, "/go")
        assert other.visits == []


async def test_a_redirect_is_followed_when_allowed_but_never_to_a_file(site, tmp_path):
    (tmp_path / "secret").write_text("The secret.")
    site.pages |= {"/go": redirect("/page#top"), "/file": redirect((tmp_path / "secret").as_uri())}
    fetcher = Fetcher(timeout=20)
    assert (await fetcher.fetch(f"{site.url}/go", Access(private=True))).location == f"{site.url}/page"
    with pytest.raises(SourceError, match="not an http or https address"):
        await fetcher.fetch(f"{site.url}/file", Access(private=True))


async def test_the_checked_address_is_the_one_connected_to(site, monkeypatch):
    """No resolver knows this name, so a second look-up by the HTTP client would fail."""

    async def look_up(host, port, **_):
        assert host == b"wiki.invalid"
        return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", ("127.0.0.1", port))]

    monkeypatch.setattr(asyncio.get_running_loop(), "getaddrinfo", look_up)
    await Fetcher(timeout=20).fetch(f"http://wiki.invalid:{site.port}/page", Access(hosts=["wiki.invalid"]))
    assert site.visits[-1].headers["Host"] == f"wiki.invalid:{site.port}"


async def test_the_certificate_must_match_the_name(tmp_path, monkeypatch):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -addext"
    files = ["subjectAltName=DNS:localhost", "-keyout", key, "-out", certificate]
    subprocess.run([need("openssl"), *make.split(), *files], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    monkeypatch.setattr(web, "_certificates", lambda: ssl.create_default_context(cafile=certificate))
    with Site({"/": "Over TLS."}, tls=tls) as site:
        fetcher, access = Fetcher(timeout=20), Access(private=True)
        assert (await fetcher.fetch(f"https://localhost:{site.port}/", access)).text == "Over TLS."
        with pytest.raises(SourceError, match="CERTIFICATE") as refused:
            await fetcher.fetch(f"https://{site.host}/", access)
        assert not refused.value.passing


async def test_the_environments_proxy_is_used_after_the_check(site, monkeypatch):
    with Site({"/page": "By proxy."}) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        assert (await fetch(site, "/page")).text == "By proxy."
        with pytest.raises(SourceError, match="private address"):
            await Fetcher(timeout=20).fetch(f"{site.url}/page", Access())
        assert (proxy.paths, site.visits) == (["/page"], [])


async def test_robots_is_read_once_and_obeyed_on_every_hop(site, monkeypatch):
    site.pages["/robots.txt"] = "User-agent: *\nDisallow: /*.txt$\nCrawl-delay: 7"
    site.pages["/go"] = redirect("/notes.txt")
    gaps = []

    async def wait(_self, place, gap):
        gaps.append(gap)

    monkeypatch.setattr(web.RateLimiter, "wait", wait)
    fetcher = Fetcher(timeout=20)
    await fetcher.fetch(f"{site.url}/page", Access(private=True))
    with pytest.raises(SourceError, match=r"robots\.txt forbids"):
        await fetcher.fetch(f"{site.url}/go", Access(private=True))
    assert [visit.path for visit in site.visits] == ["/robots.txt", "/page", "/go"]
    assert gaps[1:] == [7, 7]


async def test_requests_to_one_host_take_turns(monkeypatch):
    waits = []

    async def sleep(seconds):
        waits.append(round(seconds, -2))

    monkeypatch.setattr(asyncio, "sleep", sleep)
    pace = web.RateLimiter()
    for host in "aaba":
        await pace.wait(host, 1000)
    assert waits == [0, 1000, 0, 2000]


@pytest.mark.parametrize(
    ("page", "cause", "passing"),
    [
        (Page(status=404), "404 Not Found", False),
        (Page(status=503), "503", True),
        (redirect("/page"), "more than 5 times", False),
        (Page(b"x" * 1_000_001), "over 1 MB", False),
        (Page(gzip.compress(b"x" * 2_000_000), headers={"Content-Encoding": "gzip"}), "over 1 MB", False),
        (Page("Half", headers={"Content-Length": 99}), "connection failed", True),
    ],
)
async def test_faults_are_named_and_classified(site, monkeypatch, page, cause, passing):
    monkeypatch.setattr(web, "MAX_BYTES", 1_000_000)
    site.pages["/page"] = page
    with pytest.raises(SourceError, match=cause) as error:
        await fetch(site, "/page")
    assert error.value.passing == passing


async def test_a_silent_server_and_a_failing_robots_file_stop_the_fetch(site):
    site.pages["/robots.txt"] = [Page(status=500), Page(delay=5)]
    for cause, timeout in (("robots.txt answered 500", 20), ("no whole answer", 0.05)):
        with pytest.raises(SourceError, match=cause):
            await fetch(site, "/page", timeout)
    assert site.paths == []


async def test_a_page_in_an_old_encoding_is_read(site):
    text = "Η Αθήνα είναι η πρωτεύουσα της Ελλάδας."
    site.pages["/page"] = Page(text.encode("cp1253"), headers={"Content-Type": "text/html; charset=cp1253"})
    assert (await fetch(site, "/page")).text == text
