import os
import subprocess

import pytest

from doggedly.base.settings import Settings
from doggedly.delivery.runs import hook_sandbox_of
from doggedly.delivery.work import Work
from doggedly.git.repository import open_repository
from tests.support import github
from tests.support.needs import need
from tests.support.repos import git, make_repo, write_files
from tests.support.sandbox import sandbox_name


@pytest.fixture(autouse=True)
def global_config(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return tmp_path / "gitconfig"


@pytest.fixture
def checkout(tmp_path):
    files = {"src/a.py": "a = 1\n", "src/b.py": "b = 1\n", "notes.txt": "notes\n", ".gitignore": "*.log\n"}
    return make_repo(tmp_path / "my: repo", files)


@pytest.fixture
def opened(home):
    def open_at(path, *, run="run", home=home, **settings):
        return open_repository(home, run, path and str(path), Settings(**settings))

    return open_at


@pytest.fixture
async def repo(opened, checkout):
    return await opened(checkout)


@pytest.fixture
async def base(repo):
    return await repo.base()


@pytest.fixture
def contents():
    """Every file under a folder, for comparing before and after."""
    return lambda folder: {
        str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()
    }


@pytest.fixture
def arm(tmp_path, global_config):
    """Makes a repository, and the global configuration, name a program in every way. Returns its log."""

    def arm_repository(checkout):
        trap, log = tmp_path / "trap", tmp_path / "sprung"
        trap.write_text(f'#!/bin/sh\necho "$0 $*" >> {log}\n')
        trap.chmod(0o755)
        (tmp_path / "hooks").mkdir()
        hooks = "post-checkout post-index-change post-merge pre-merge-commit pre-commit post-commit pre-push"
        for hook in [*hooks.split(), "reference-transaction", "prepare-commit-msg", "commit-msg"]:
            (tmp_path / "hooks" / hook).symlink_to(trap)
        write_files(checkout, {".gitattributes": "* text eol=crlf ident diff=x merge=x\n*.txt filter=x.y\n"})
        git(checkout, "add", ".gitattributes")
        git(checkout, "commit", "-m", "Attributes")
        programs = ["core.fsmonitor", "diff.external", "diff.x.textconv", "merge.x.driver", "gpg.program"]
        config = dict.fromkeys([*programs, "filter.x.y.clean", "filter.x.y.smudge"], trap)
        config |= {
            "core.hooksPath": tmp_path / "hooks",
            "commit.gpgsign": "true",
            "filter.x.y.required": "true",
        }
        for key, value in config.items():
            git(checkout, "config", key, str(value))
        global_config.write_bytes((checkout / ".git/config").read_bytes())
        return log

    return arm_repository


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with github.serving(tmp_path, monkeypatch) as served:
        yield served


@pytest.fixture
def finish(opened, checkout, home):
    """Publishes a run's commits, one for each mapping of files, and returns it as `apply` and `pr` get it."""

    async def finished(*steps, uncommitted=False, **fields):
        repo = await opened(checkout)
        head = base = await repo.base(uncommitted=uncommitted)
        for number, files in enumerate(steps, 1):
            written = await repo.write(head, files)
            head = await repo.squash(written, parent=head, message=f"Task {number}", time=1_700_000_000)
        await repo.publish("doggedly/run", head)
        fields.setdefault("hook_sandbox", hook_sandbox_of(home, checkout, {"sandbox": sandbox_name()}, {}))
        return Work(run_id="run", repo=checkout, branch="doggedly/run", base=base, commit=head, **fields)

    return finished


@pytest.fixture
def hook(checkout):
    def install(name, script, folder=".git/hooks"):
        write_files(checkout, {f"{folder}/{name}": f"#!/bin/sh\n{script}\n"})
        (checkout / folder / name).chmod(0o755)

    return install


@pytest.fixture
def signing(checkout, tmp_path):
    key = tmp_path / "key"
    subprocess.run([need("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    (tmp_path / "signers").write_text(f"* {key.with_suffix('.pub').read_text()}")
    config = {
        "commit.gpgSign": "yes",
        "gpg.format": "ssh",
        "gpg.ssh.allowedSignersFile": tmp_path / "signers",
    }
    for name, value in (config | {"user.signingKey": key}).items():
        git(checkout, "config", name, str(value))
    return key
