"""A stand-in for GitHub's API on loopback, for the real `gh` to talk to.

gh speaks plain HTTP to the host `github.localhost`, and this server is its proxy for every host.
"""

import json
import os
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from tests.support.needs import need
from tests.support.repos import git

HOST = "github.localhost"


class GitHub:
    def __init__(self, folder):
        self.folder = folder
        self.pulls = []
        self.resources = {}
        """REST answers, by the path below /repos/."""
        self.resolved = []
        self.requests = []

    def add_remote(self, checkout, name, owner, *branches):
        """`owner/shop`, which git reaches as a folder."""
        bare, url = self.folder / f"{owner}.git", f"https://{HOST}/{owner}/shop.git"
        git(self.folder, "init", "--bare", "--initial-branch=main", str(bare))
        git(checkout, "config", f"url.{bare}.insteadOf", url)
        git(checkout, "remote", "add", name, url)
        for branch in branches:
            git(checkout, "push", name, branch)
        return bare

    def answer(self, method, url, body):
        self.requests.append(f"{method} {url.path}")
        if url.path == "/graphql":
            return self._graphql(body["query"], body.get("variables", {}))
        path = url.path.removeprefix("/repos/")
        if (found := re.fullmatch(r"\w+/shop/pulls/(\d+)", path)) and int(found[1]) <= len(self.pulls):
            self.pulls[int(found[1]) - 1] |= body if method == "PATCH" else {}
            return self.pulls[int(found[1]) - 1]
        resource = self.resources.get(path)
        if isinstance(resource, list):
            page, size = (int(parse_qs(url.query)[key][0]) for key in ("page", "per_page"))
            return resource[(page - 1) * size : page * size]
        return resource

    def _graphql(self, query, variables):
        if "createPullRequest" in query:
            return self._create(variables["input"])
        if "pullRequests(" in query:
            nodes = [pull for pull in self.pulls if pull["headRefName"] == variables["headRefName"]]
            repository = {"pullRequests": {"nodes": nodes}, "defaultBranchRef": {"name": "main"}}
        elif "reviewThreads" in query:
            nodes = [{"isResolved": True, "comments": {"nodes": [{"databaseId": n}]}} for n in self.resolved]
            repository = {"pullRequest": {"reviewThreads": {"nodes": nodes}}}
        else:
            owner = variables["owner"]
            repository = {"id": owner, "name": "shop", "owner": {"login": owner}, "viewerPermission": "WRITE"}
            repository["defaultBranchRef"] = {"name": "main"}
        return {"data": {"repository": repository}}

    def _create(self, given):
        """As GitHub does, it refuses a base or a head that does not exist."""
        into, (owner, _, head) = given["repositoryId"], given["headRefName"].rpartition(":")
        for where, branch in ((into, given["baseRefName"]), (owner or into, head)):
            if not git(self.folder / f"{where}.git", "branch", "--list", branch):
                return {"errors": [{"message": f"{where} has no branch {branch}"}]}
        number = len(self.pulls) + 1
        url = f"http://{HOST}/{into}/shop/pull/{number}"
        head_is = {"headRefName": head, "headRepositoryOwner": {"login": owner or into}}
        state = {"id": f"P{number}", "number": number, "url": url, "state": "OPEN"}
        self.pulls.append(given | head_is | state | {"isCrossRepository": bool(owner)})
        return {"data": {"createPullRequest": {"pullRequest": {"id": f"P{number}", "url": url}}}}


@contextmanager
def serving(folder, monkeypatch):
    need("gh")
    hub = GitHub(folder)

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            url = urlsplit(self.path)
            body = json.loads(self.body() or "{}")
            known = url.hostname == f"api.{HOST}" and self.headers.get("Authorization") == "token dummy"
            answer = hub.answer(self.command, url, body) if known else None
            status = 401 if not known else 404 if answer is None else 200
            data = json.dumps({"message": self.responses[status][0]} if answer is None else answer).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        def body(self):
            if self.headers.get("Transfer-Encoding") != "chunked":
                return self.rfile.read(int(self.headers.get("Content-Length", 0)))
            chunks = iter(lambda: self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2], b"")
            return b"".join(chunks)

        do_GET = do_POST = do_PATCH = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        for name in [name for name in os.environ if re.match(r"(?i)GH_|GITHUB_|\w+_proxy$", name)]:
            monkeypatch.delenv(name)
        proxy = f"http://127.0.0.1:{server.server_port}"
        variables = {"GH_HOST": HOST, "GH_TOKEN": "dummy", "GH_TELEMETRY": "0", "DO_NOT_TRACK": "1"}
        variables |= {"GH_CONFIG_DIR": str(folder / "gh"), "XDG_STATE_HOME": str(folder / "gh-state")}
        for name, value in (variables | {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy}).items():
            monkeypatch.setenv(name, value)
        try:
            yield hub
        finally:
            server.shutdown()
