"""The user's hooks and signing, when a change is applied."""

from dataclasses import replace

import pytest

from doggedly.core.errors import Conflict, DoggedlyError
from doggedly.workspace.delivery import apply
from doggedly.workspace.work import Judgement, Refused
from tests.support.repos import commit_files, git, write_files

NO_TODO = "if git diff --cached | grep '^+.*TODO'; then exit 1; fi"


@pytest.mark.parametrize("folder", [".git/hooks", ".husky/_"])
async def test_a_refusing_hook_is_obeyed(checkout, finish, hook, folder):
    hook("pre-commit", NO_TODO, folder)
    if folder != ".git/hooks":
        git(checkout, "config", "core.hooksPath", folder)
    work = await finish({"one": b"a TODO\n"})
    with pytest.raises(Refused, match=r"(?s)pre-commit hook refused.*a TODO.*doggedly reply run"):
        await apply(work)
    assert git(checkout, "rev-parse", "HEAD") == work.base and not (checkout / "one").exists()
    assert len(git(checkout, "worktree", "list").splitlines()) == 1
    assert "Merged" in await apply(replace(work, hooks=False))


async def test_a_later_commit_can_mend_what_a_hook_refuses(checkout, finish, hook, tmp_path):
    write_files(checkout, {"installed.log": "", "notes.txt": "uncommitted"})
    hook("pre-commit", f"{NO_TODO}; test -e installed.log && grep -x notes notes.txt")
    hook("post-merge", f"sleep 5 & cat one > {tmp_path}/merged")
    work = await finish({"one": b"a TODO\n"}, {"one": b"done\n"})
    await apply(work)
    assert git(checkout, "rev-parse", "HEAD") == work.commit
    assert (tmp_path / "merged").read_text() == "done\n" and (checkout / "installed.log").exists()


@pytest.mark.parametrize("ending", ["git add --all", "exit 1"])
async def test_what_a_formatter_changes_is_judged_and_lands(checkout, finish, hook, ending):
    hook("pre-commit", f"if grep -q ugly one; then echo neat > one; {ending}; fi")
    write_files(checkout, {".git/info/exclude": "installed/\n", "installed/tool": ""})
    judged = []

    async def judge(commit, base):
        judged.append(commit)
        return Judgement(summary="")

    await apply(await finish({"one": b"ugly\n"}, {"two": b"2"}, judge=judge))
    assert (checkout / "one").read_text() == "neat\n" and git(checkout, "status", "--porcelain") == ""
    assert "installed" not in git(checkout, "ls-files")
    assert judged == [git(checkout, "rev-parse", "HEAD")] == [git(checkout, "rev-parse", "doggedly/run")]


async def test_a_hook_on_messages(checkout, finish, hook):
    hook("commit-msg", 'grep -q ^feat: "$1" || { echo Start with feat:; exit 1; }; echo "\nId: 1" >> "$1"')
    work = await finish({"one": b"1"}, {"two": b"2"})
    head = commit_files(checkout, {"meanwhile": ""})
    with pytest.raises(Refused, match=r'(?s)refused "Task 1".*Start with feat:.*--message'):
        await apply(work)
    await apply(replace(work, message="feat: count"))
    assert git(checkout, "log", "--format=%B", f"{head}..") == "feat: count\n\nId: 1"
    assert "already has" in await apply(work)


@pytest.mark.parametrize("path", ["tools/hooks/pre-commit", ".pre-commit-config.yaml"])
async def test_hooks_that_the_run_changed_do_not_run(checkout, finish, hook, tmp_path, path):
    hook("pre-commit", f"touch {tmp_path}/ran", "tools/hooks")
    git(checkout, "add", "tools")
    git(checkout, "commit", "-m", "Hooks")
    git(checkout, "config", "core.hooksPath", "tools/hooks")
    with pytest.raises(Conflict, match="changes what your hooks run"):
        await apply(await finish({path: b"changed"}))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("diverged", [False, True])
async def test_commits_are_signed(checkout, finish, signing, repo, diverged):
    work = await finish({"one": b"1"}, {"two": b"2"})
    head = commit_files(checkout, {"meanwhile": ""}) if diverged else work.base
    signing.rename(signing.with_name("away"))
    with pytest.raises(DoggedlyError, match="could not sign"):
        await apply(work)
    assert git(checkout, "rev-parse", "HEAD") == head
    signing.with_name("away").rename(signing)
    await apply(work)
    assert git(checkout, "log", "--format=%G?", f"{head}..").split() == ["G"] * (2 + diverged)
    assert git(checkout, "log", "-1", "--format=%s %at", "doggedly/run") == "Task 2 1700000000"
    assert await apply(work) == "main already has doggedly/run."

    more = await repo.write(await repo.resolve("doggedly/run"), {"three": b"3"})
    await repo.publish("doggedly/run", more)
    assert "1 file changed" in await apply(replace(work, commit=more))


async def test_other_peoples_commits_are_never_rewritten(checkout, finish, signing):
    work = await finish({"one": b"1"})
    git(checkout, "switch", "-c", "theirs")
    theirs = commit_files(checkout, {"theirs": ""})
    git(checkout, "switch", "doggedly/run")
    git(checkout, "merge", "--no-gpg-sign", "theirs")
    git(checkout, "switch", "main")
    await apply(work)
    assert git(checkout, "rev-parse", "HEAD^2") == theirs
