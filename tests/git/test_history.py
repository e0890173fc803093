"""What commands can ask git in the sandbox."""

import pytest

from doggedly.base.settings import Settings
from doggedly.git import history
from doggedly.git.repository import open_repository
from doggedly.sandbox import open_sandbox
from tests.support.needs import need
from tests.support.repos import git, make_repo, write_files
from tests.support.sandbox import sandbox_name


def commit(top, message, files):
    write_files(top, files)
    git(top, "add", "-A")
    git(top, "commit", "-m", message)
    return git(top, "rev-parse", "HEAD").strip()


@pytest.fixture
def top(tmp_path):
    top = make_repo(tmp_path / "repo", {"a.txt": "one\n", ".env": "PASSWORD=first-secret\n"})
    git(top, "tag", "-a", "v1.0", "-m", "One")
    commit(top, "Second", {"a.txt": "one\ntwo\n", ".env": "PASSWORD=second-secret\n"})
    return top


@pytest.fixture
def ask(top, home):
    async def run(command, *, sandbox=None, path=top):
        settings = Settings(sandbox=sandbox or sandbox_name())
        repository = await open_repository(home, "run", str(path), settings)
        base = await repository.base()
        environment = {"origin": str(path), "git": str(await repository.history(base))}
        tree = await repository.export("check", base)
        done = await open_sandbox(settings).run(command, tree, environment)
        assert not (tree / ".git").exists()
        return done.output

    return run


@pytest.mark.slow
@pytest.mark.parametrize("sandbox", ["bubblewrap", "none"])
async def test_describe_log_blame_and_diff_work_and_nothing_lasts(ask, top, sandbox):
    need("bwrap")
    question = "git describe --dirty; git log --format=%s -1; git blame -s a.txt; git status --short"
    expected = git(top, "describe") + "\nSecond\n" + git(top, "blame", "-s", "a.txt")
    assert (await ask(question, sandbox=sandbox)).split() == expected.split()
    assert "+three" in await ask("echo three >>a.txt; git diff", sandbox=sandbox)
    await ask("git tag v9; git config user.name X; git update-ref HEAD HEAD~", sandbox=sandbox)
    assert (await ask(f"{question}; git tag -l v9", sandbox=sandbox)).split() == expected.split()


@pytest.mark.slow
async def test_no_credential_and_no_other_history_is_there(ask, top):
    git(top, "remote", "add", "origin", "https://me:remote-secret@example.test/repo")
    git(top, "checkout", "-b", "later")
    commit(top, "The answer", {"a.txt": "later-secret\n"})
    git(top, "tag", "v2.0")
    git(top, "checkout", "-")
    everything = await ask(
        "git config -l; git tag; git log --all -p; git cat-file --batch-all-objects --batch"
    )
    assert "v1.0" in everything
    assert "+two" in everything
    assert "is withheld" in everything
    assert not [word for word in ("-secret", "v2.0", "The answer") if word in everything]


async def test_a_later_base_adds_to_an_earlier_one_and_new_tags_appear(ask, top, home):
    await ask("true")
    commit(top, "Third", {"b.txt": "new\n"})
    assert (await ask("git describe --abbrev=0; git rev-list --count HEAD")).split() == ["v1.0", "3"]
    assert any(pack.stat().st_nlink == 2 for pack in home.glob("repos/*/history/*/objects/pack/*.pack"))
    git(top, "tag", "-a", "v1.1", "-m", "More")
    assert (await ask("git describe; git show HEAD:b.txt HEAD~2:a.txt")).split() == ["v1.1", "new", "one"]
    assert "-secret" not in await ask("git log -p")


@pytest.mark.slow
async def test_a_long_history_is_cut_and_a_shallow_one_stays_so(ask, top, tmp_path, monkeypatch):
    question = (
        "git rev-parse --is-shallow-repository; git log -p --format=%s >/dev/null && git rev-list --count @"
    )
    git(tmp_path, "clone", "--depth=1", top.as_uri(), "shallow")
    assert (await ask(question, path=tmp_path / "shallow")).split() == ["true", "1"]
    commit(top, "Third", {"b.txt": "new\n"})
    monkeypatch.setattr(history, "MAX_DEPTH", 2)
    assert (await ask(question)).split() == ["true", "2"]


@pytest.mark.slow
async def test_a_large_file_is_left_out_and_a_partial_clone_works(ask, top, tmp_path):
    commit(top, "Large", {"data.bin": "x" * history.MAX_FILE_BYTES})
    assert "is withheld" in await ask("git status --short; git show HEAD:data.bin")
    git(top, "config", "uploadpack.allowFilter", "true")
    for kind in ("blob:none", "tree:0"):
        path = tmp_path / kind[:4]
        git(tmp_path, "clone", f"--filter={kind}", top.as_uri(), path.name)
        answer = await ask("git describe --abbrev=0; git status --short; git rev-list --count @", path=path)
        assert answer.split() == ["v1.0", "3"]
