"""A git hook in a real container, from `build` to `apply`."""

import asyncio

import pytest

from doggedly.testing import ScriptedModel
from tests.cli.test_commands import doggedly
from tests.sandbox.test_conformance import IMAGE
from tests.support.repos import git, make_repo, write_files
from tests.support.squad import APPROVE, build, writes

HOOK = """#!/bin/sh -e
printenv HOSTNAME  # which only a container sets
git log --oneline >/dev/null
git diff --cached --name-only > seen
git add seen
"""


@pytest.mark.slow
def test_a_pre_commit_hook_sees_the_change_and_adds_to_it(tmp_path):
    repo = make_repo(tmp_path / "repo", {"answer": "41\n", "tests/test_old.sh": "true\n"})
    write_files(repo, {".git/hooks/pre-commit": HOOK})
    (repo / ".git/hooks/pre-commit").chmod(0o755)
    work = {"tester": {"tests/test_answer.sh": "grep 42 answer\n"}, "coder": {"answer": "42\n"}}
    model = ScriptedModel(lambda request: writes(work[request.role]) if request.role in work else APPROVE)
    settings = {"sandbox": "container", "image": IMAGE}
    run, _ = asyncio.run(build(repo, model, settings=settings, plan=False, test="cat tests/*.sh | sh -e"))
    assert run.status == "succeeded", run.reason
    doggedly("apply", run.id)
    assert git(repo, "show", "HEAD:seen").split() == ["answer", "tests/test_answer.sh"]
