"""What examples talk to, each on a free loopback port, and started only for a page that names it."""

import re
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import cached_property

from tests.manual import shop
from tests.support.postgres import Postgres, free_port
from tests.support.servers import ModelServer
from tests.support.sites import Site, pdf

_ADDRESS = re.compile(r"(?:://(?:[^@/\s]*@)?|(?=localhost:|127\.0\.0\.1:))([^/\s'\"]+)")


class Services(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self._folder = folder
        self._ports = set()
        self._running = {}

    def localised(self, text):
        """The example, with our addresses and folders in place of the reader's."""
        places = {
            "http://localhost:8080/v1": lambda: self.models.url,
            "http://localhost:8888": lambda: self._site.url,
            "--url https://example.org": lambda: f"--allow-host {self._site.host} --url {self._site.url}",
            "http://localhost:8000/mcp": lambda: f"http://127.0.0.1:{self._tracker}/mcp",
            "postgresql://USER:PASSWORD@HOST:5432/": lambda: self.postgres.url(""),
            "8765": lambda: str(self.serve_port),
            "7233": lambda: str(self.temporal_port),
            "/srv/git/": lambda: f"{self._folder}/",
            "/usr/share/doc/postgresql-doc-15/html": lambda: "manuals",
            "../studio/bin/": lambda: "",
            ". .venv/bin/activate": lambda: ":",
            "source .venv/bin/activate": lambda: ":",
            '"ruff check ."': lambda: '"python -m pyflakes ."',  # ruff is not in the `test` extra
        }
        return re.sub("|".join(map(re.escape, places)), lambda found: places[found[0]](), text)

    def check_addresses(self, text):
        strange = set(_ADDRESS.findall(text)) - {f"127.0.0.1:{port}" for port in self._ports}
        assert not strange, f"Give {strange} a stand-in in tests/manual/services.py."

    def start(self, name, words, port=None, ready=None, **options):
        """A server, until the page ends or starts it again. It is ready once it says so, or listens."""
        self._stop(name)
        log = self._folder / f"{name}.log"
        with log.open("wb") as file:
            process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=file, stderr=file, **options)
        self._running[name] = process
        self.callback(self._stop, name)
        for _ in range(6000):
            assert process.poll() is None, log.read_text()
            if ready in log.read_text() if ready else _listens(port):
                return
            time.sleep(0.02)
        raise AssertionError(f"{name} never became ready.\n{log.read_text()}")

    def _stop(self, name):
        if process := self._running.pop(name, None):
            process.kill()
            process.wait()

    def _own(self, port):
        self._ports.add(port)
        return port

    @cached_property
    def models(self):
        server = self.enter_context(ModelServer(shop.reply))
        self._own(int(server.root.rpartition(":")[2]))
        return server

    @cached_property
    def postgres(self):
        server = self.enter_context(Postgres())
        self._own(server.port)
        return server

    @cached_property
    def serve_port(self):
        return self._own(free_port())

    @cached_property
    def temporal_port(self):
        return self._own(free_port())

    @cached_property
    def _site(self):
        """A search service, and the pages that it finds."""
        site = self.enter_context(Site({"/vacuum": shop.FACT, "/tariff.pdf": pdf(shop.FACT)}))
        site.pages["/search"] = {"results": [{"url": f"{site.url}/vacuum"}]}
        self._own(site.port)
        return site

    @cached_property
    def _tracker(self):
        port = self._own(free_port())
        self.start("tracker", [sys.executable, self._folder / "home/shop/tracker.py", str(port)], port)
        return port


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
