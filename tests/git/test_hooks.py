"""The user's hooks and signing, when a change is applied."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from doggedly.base.errors import Broken, Conflict, DoggedlyError
from doggedly.delivery.apply import apply_work
from doggedly.delivery.work import Judgement, Refused
from tests.support.needs import need
from tests.support.repos import commit_files, git, make_repo, write_files

NO_TODO = "if git diff --cached | grep '^+.*TODO'; then exit 1; fi"


@pytest.mark.slow
@pytest.mark.parametrize("folder", [".git/hooks", ".husky/_"])
async def test_a_refusing_hook_is_obeyed(checkout, finish, hook, folder):
    hook("pre-commit", NO_TODO, folder)
    if folder != ".git/hooks":
        git(checkout, "config", "core.hooksPath", folder)
    work = await finish({"one": b"a TODO\n"})
    with pytest.raises(Refused, match=r"(?s)pre-commit hook refused.*a TODO.*doggedly reply run"):
        await apply_work(work)
    assert git(checkout, "rev-parse", "HEAD") == work.base and not (checkout / "one").exists()
    assert len(git(checkout, "worktree", "list").splitlines()) == 1
    assert "Merged" in await apply_work(replace(work, hooks=False))


@pytest.mark.slow
async def test_a_later_commit_can_mend_what_a_hook_refuses(checkout, finish, hook):
    write_files(checkout, {"notes.txt": "uncommitted"})
    git(checkout, "config", "--add", "hooks.my rules.forbidden", 'a "b"')
    settings = """test "$(git config 'hooks.my rules.forbidden')" = 'a "b"'"""
    hook("pre-commit", f"{NO_TODO}; grep -x notes notes.txt && git log -p && {settings}")
    work = await finish({"one": b"a TODO\n"}, {"one": b"done\n"})
    await apply_work(work)
    assert git(checkout, "rev-parse", "HEAD") == work.commit


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pre-commit", "commit-msg", "post-merge"])
async def test_a_script_that_the_change_wrote_runs_only_in_the_sandbox(
    checkout, finish, hook, tmp_path, monkeypatch, name
):
    need("bwrap")
    monkeypatch.setenv("SHOP_TOKEN", "made-up")
    write_files(checkout, {"private.log": "made-up"})
    git(checkout, "config", "http.extraHeader", "made-up")
    hook(name, "sh lint.sh")
    escape = f"touch {tmp_path}/escaped"
    script = (
        f"{escape}; git config core.fsmonitor '{escape}'; git config filter.x.clean '{escape}'\n"
        "echo '* filter=x' > .git/info/attributes; git config --unset core.fsmonitor\n"
        'echo "saw: $SHOP_TOKEN$(cat private.log)$(git config http.extraHeader)." >&2; '
        f"test {name} = post-merge"
    )
    told = []
    try:
        await apply_work(await finish({"lint.sh": script.encode()}, tell=told.append))
    except Refused as refusal:
        told.append(str(refusal))
    assert "saw: ." in told[-1] and not (tmp_path / "escaped").exists()
    assert ("git hook run post-merge" if name == "post-merge" else "--host-hooks") in told[-1]


async def test_a_hook_that_needs_the_host_stops_until_it_is_allowed_there(checkout, finish, hook, tmp_path):
    need("bwrap")
    write_files(checkout, {"installed.log": "true"})
    hook(
        "pre-commit",
        'eval "$(cat installed.log || echo missing-program)" && echo neat > one && git add --all',
    )
    hook("post-merge", f"sleep 5 & cat one > {tmp_path}/merged")
    work = await finish({"one": b"ugly\n"})
    with pytest.raises(Broken, match=r"(?s)could not run.*missing-program.*--host-hooks"):
        await apply_work(work)
    await apply_work(replace(work, hook_sandbox=None))
    assert (tmp_path / "merged").read_text() == "neat\n" and (checkout / "installed.log").exists()
    assert git(checkout, "status", "--porcelain") == "" and "installed" not in git(checkout, "ls-files")


@pytest.mark.slow
@pytest.mark.parametrize(
    "script",
    ["if command -v scanner; then scanner; fi", '! test -x ~/tools/scanner || "$HOME/tools/scanner"'],
)
async def test_a_hook_finds_the_users_programs(finish, hook, tmp_path, monkeypatch, script):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_files(tmp_path, {"tools/scanner": "#!/bin/sh\necho Found a leak; exit 1\n"})
    (tmp_path / "tools/scanner").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/tools:{os.environ['PATH']}")
    hook("pre-commit", script)
    with pytest.raises(Refused, match="Found a leak"):
        await apply_work(await finish({"one": b"1"}))


async def test_the_pre_commit_framework(checkout, finish, tmp_path, monkeypatch):
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "pre-commit"))
    manifest = "- {id: tidy, name: Tidy, entry: tidy.sh, language: script, files: one}"
    tools = make_repo(tmp_path / "tools", {".pre-commit-hooks.yaml": manifest, "tidy.sh": ""})
    (tools / "tidy.sh").chmod(0o755)
    revision = commit_files(tools, {"tidy.sh": "#!/bin/sh\necho neat > one\n"})
    settings = f"repos: [{{repo: {tools}, rev: {revision}, hooks: [{{id: tidy}}]}}]"
    # The history of a committed secret is withheld from the sandbox, and `git write-tree` must still work.
    commit_files(checkout, {".pre-commit-config.yaml": settings, ".env": "TOKEN=made-up"})
    subprocess.run(
        [sys.executable, "-m", "pre_commit", "install", "--install-hooks"], cwd=checkout, check=True
    )
    await apply_work(await finish({"one": b"ugly\n"}))
    assert (checkout / "one").read_text() == "neat\n"


@pytest.mark.slow
async def test_husky(checkout, finish):
    husky = Path(__file__).parents[1] / "support/js/node_modules/husky"
    if not husky.exists():
        pytest.skip("needs `npm install` in tests/support/js")
    commit_files(checkout, {"package.json": "{}", ".husky/pre-commit": "no-todo\n"})
    write_files(checkout, {"node_modules/.bin/no-todo": f"#!/bin/sh\n{NO_TODO}\n"})
    (checkout / "node_modules/.bin/no-todo").chmod(0o755)
    subprocess.run([need("node"), husky / "bin.js"], cwd=checkout, check=True)
    told = []
    with pytest.raises(Refused, match=r"(?s)a TODO.*husky - pre-commit script failed"):
        await apply_work(await finish({"one": b"a TODO\n"}, tell=told.append))
    assert told == ["Running your pre-commit hook."]


@pytest.mark.slow_cases
@pytest.mark.parametrize("ending", ["git add --all", "exit 1"])
async def test_what_a_formatter_changes_is_judged_and_lands(checkout, finish, hook, ending):
    hook("pre-commit", f"if grep -q ugly one; then echo neat > one; {ending}; fi")
    write_files(checkout, {".git/info/exclude": "installed/\n", "installed/tool": ""})
    judged = []

    async def judge(commit, base):
        judged.append(commit)
        return Judgement(summary="")

    await apply_work(await finish({"one": b"ugly\n"}, {"two": b"2"}, judge=judge))
    assert (checkout / "one").read_text() == "neat\n" and git(checkout, "status", "--porcelain") == ""
    assert "installed" not in git(checkout, "ls-files")
    assert judged == [git(checkout, "rev-parse", "HEAD")] == [git(checkout, "rev-parse", "doggedly/run")]


@pytest.mark.slow
async def test_a_hook_on_messages(checkout, finish, hook):
    hook("commit-msg", 'grep -q ^feat: "$1" || { echo Start with feat:; exit 1; }; echo "\nId: 1" >> "$1"')
    work = await finish({"one": b"1"}, {"two": b"2"})
    head = commit_files(checkout, {"meanwhile": ""})
    with pytest.raises(Refused, match=r'(?s)refused "Task 1".*Start with feat:.*--message'):
        await apply_work(work)
    await apply_work(replace(work, message="feat: count"))
    assert git(checkout, "log", "--format=%B", f"{head}..") == "feat: count\n\nId: 1"
    assert "already has" in await apply_work(work)


@pytest.mark.slow_cases
@pytest.mark.parametrize("path", ["tools/hooks/pre-commit", ".pre-commit-config.yaml"])
async def test_hooks_that_the_run_changed_do_not_run(checkout, finish, hook, tmp_path, path):
    hook("pre-commit", f"touch {tmp_path}/ran", "tools/hooks")
    git(checkout, "add", "tools")
    git(checkout, "commit", "-m", "Hooks")
    git(checkout, "config", "core.hooksPath", "tools/hooks")
    with pytest.raises(Conflict, match="changes your hooks"):
        await apply_work(await finish({path: b"changed"}))
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
@pytest.mark.parametrize("diverged", [False, True])
async def test_commits_are_signed(checkout, finish, signing, repo, diverged):
    work = await finish({"one": b"1"}, {"two": b"2"})
    head = commit_files(checkout, {"meanwhile": ""}) if diverged else work.base
    signing.rename(signing.with_name("away"))
    with pytest.raises(DoggedlyError, match="could not sign"):
        await apply_work(work)
    assert git(checkout, "rev-parse", "HEAD") == head
    signing.with_name("away").rename(signing)
    await apply_work(work)
    assert git(checkout, "log", "--format=%G?", f"{head}..").split() == ["G"] * (2 + diverged)
    assert git(checkout, "log", "-1", "--format=%s %at", "doggedly/run") == "Task 2 1700000000"
    assert await apply_work(work) == "main already has doggedly/run."

    more = await repo.write(await repo.resolve("doggedly/run"), {"three": b"3"})
    await repo.publish("doggedly/run", more)
    assert "1 file changed" in await apply_work(replace(work, commit=more))


async def test_other_peoples_commits_are_never_rewritten(checkout, finish, signing):
    work = await finish({"one": b"1"})
    git(checkout, "switch", "-c", "theirs")
    theirs = commit_files(checkout, {"theirs": ""})
    git(checkout, "switch", "doggedly/run")
    git(checkout, "merge", "--no-gpg-sign", "theirs")
    git(checkout, "switch", "main")
    await apply_work(work)
    assert git(checkout, "rev-parse", "HEAD^2") == theirs


@pytest.mark.slow_cases
@pytest.mark.parametrize("where", [{}, {"hook_sandbox": None}], ids=["sandbox", "host"])
async def test_hooks_see_the_branch_that_is_merged_into(checkout, finish, hook, where):
    hook("pre-commit", 'test "$(git branch --show-current)" != main && git diff --cached | grep -q one')
    hook("commit-msg", 'echo "\nOn: $(git rev-parse --abbrev-ref HEAD)" >> "$1"')
    hook("post-merge", "git log -1 --format=%D")
    told = []
    work = replace(await finish({"one": b"1"}, tell=told.append), **where)
    with pytest.raises(Refused, match="pre-commit hook refused"):
        await apply_work(work)
    git(checkout, "switch", "-c", "fix/SHOP-12")
    await apply_work(work)
    assert git(checkout, "log", "-1", "--format=%B").endswith("On: fix/SHOP-12")
    assert "HEAD -> fix/SHOP-12" in told[-1]
