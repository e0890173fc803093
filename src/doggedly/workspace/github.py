"""Talking to GitHub through its own `gh` program, which holds the user's credentials."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from doggedly.core.errors import DoggedlyError
from doggedly.core.host import find_program
from doggedly.workspace.checkout import Checkout
from doggedly.workspace.git import Git, Result, execute

_URL = re.compile(
    r"(?:(?P<scheme>https?|ssh|git)://(?:[^/@]*@)?(?P<host>\w[\w.-]*)(?P<port>:\d+)?/"
    r"|(?:[^/@:]*@)?(?P<ssh_host>\w[\w.-]*):/?)(?P<owner>\w[\w.-]*)/(?P<name>[\w.-]+?)(?:\.git)?/?",
    re.ASCII,
)
_ITEM = re.compile(
    r"https?://(?:www\.)?(\w[\w.-]*(?::\d+)?)/(\w[\w.-]*)/(?!\.\.?/)([\w.-]+)/(issues|pull)/(\d{1,10})"
    r"(?:/(?:files|commits|changes|checks))?/?(?:[?#]\S*)?",
    re.ASCII,
)


@dataclass(frozen=True)
class Project:
    host: str
    owner: str
    name: str

    def __str__(self) -> str:
        return f"{self.host}/{self.owner}/{self.name}"


@dataclass(frozen=True)
class Item:
    """An issue or a pull request."""

    project: Project
    number: int
    is_pull: bool


def item_at(address: str) -> Item | None:
    found = _ITEM.fullmatch(address)
    return found and Item(Project(found[1].lower(), found[2], found[3]), int(found[5]), found[4] == "pull")


async def project_of(checkout: Checkout, remote: str, *, push: bool = False) -> Project | None:
    """None for a remote that is not on a host, such as a folder."""
    rewritten = await checkout.git.line("remote", "get-url", *(["--push"] if push else []), "--", remote)
    written = (push and checkout.config.get(f"remote.{remote}.pushurl")) or checkout.config[
        f"remote.{remote}.url"
    ]
    found = _URL.fullmatch(rewritten) or _URL.fullmatch(written)
    if not found:
        return None
    host = found["host"] or found["ssh_host"]
    host = await _behind_alias(host) if found["scheme"] in (None, "ssh") else host + (found["port"] or "")
    host = re.sub(r"^(?:www|ssh)\.(?=github\.com$)", "", host.lower())
    return Project(host, found["owner"], found["name"])


def require_gh() -> str:
    if not (program := find_program("gh")):
        raise DoggedlyError("This needs GitHub's `gh` program. Install it, and run: gh auth login")
    return program


async def gh(git: Git, *args: str, feed: bytes = b"") -> Result:
    """gh runs git too, so it gets the same disarmed configuration."""
    env = git.environment() | {"GH_PROMPT_DISABLED": "1", "NO_COLOR": "1", "GH_NO_UPDATE_NOTIFIER": "1"}
    for name in ("GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG"):
        env.pop(name, None)
    return await execute([require_gh(), *args], git.folder, env, feed)


async def api(git: Git, project: Project, path: str, options: Sequence[str] = (), body: object = None) -> Any:
    """`path` is `graphql`, or lies below the project's own address in the REST API."""
    endpoint = path if path == "graphql" else f"repos/{project.owner}/{project.name}/{path}"
    sending = () if body is None else ("--input", "-")
    feed = b"" if body is None else json.dumps(body).encode()
    result = await gh(git.using(GH_HOST=project.host), "api", endpoint, *options, *sending, feed=feed)
    try:
        if not result.code:
            return json.loads(result.output)
        cause = result.complaint
    except ValueError:
        cause = "its answer is not JSON"
    raise DoggedlyError(
        f"gh could not use {endpoint} on {project.host}: {cause}. Check the address, and `gh auth status`."
    )


async def _behind_alias(host: str) -> str:
    """People with two accounts name hosts of their own in ~/.ssh/config. `-G` connects to nothing."""
    program = find_program("ssh")
    if host == "github.com" or not program:
        return host
    settings = await execute([program, "-G", host], Path("/"), Git(Path("/")).environment())
    found = re.search(r"^hostname (\S+)$", settings.output.decode(errors="replace"), re.MULTILINE)
    return found[1] if found else host
