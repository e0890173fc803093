"""The stop hook, run by the example's own settings, with the input that Claude Code documents."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.proving import PROVEN, REGRESSED, commit, shop
from tests.support.repos import write_files

EXAMPLES = Path(__file__).parents[2] / "examples/hooks"
(HOOK,) = json.loads((EXAMPLES / "claude-settings.json").read_text())["hooks"]["Stop"][0]["hooks"]


@pytest.fixture
def repo(tmp_path):
    repo = shop(tmp_path / "my shop")
    (repo / ".claude/hooks").mkdir(parents=True)
    shutil.copy(EXAMPLES / "claude_stop.py", repo / ".claude/hooks")
    commit(repo, {})
    return repo


def stop(repo, flags="", *, stdin=None, **fields):
    event = {
        "session_id": "abc123",
        "transcript_path": "~/.claude/projects/shop/abc123.jsonl",
        "cwd": str(repo),
        "permission_mode": "default",
        "hook_event_name": "Stop",
        "stop_hook_active": False,
        "last_assistant_message": "Done – all tests pass.",
    }
    done = subprocess.run(
        f"{HOOK['command']} {flags}",
        shell=True,
        input=json.dumps(event | fields, ensure_ascii=False) if stdin is None else stdin,
        cwd=repo,
        env=os.environ | {"CLAUDE_PROJECT_DIR": str(repo)},
        capture_output=True,
        encoding="utf-8",
    )
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


@pytest.mark.slow
def test_a_regression_goes_back_to_claude_and_the_proof_to_the_user(repo, monkeypatch):
    monkeypatch.setenv("DOGGEDLY_MUTANTS", "1")
    monkeypatch.setenv("DOGGEDLY_COVERAGE", "true")
    assert "decision" not in stop(repo)  # nothing has changed yet
    write_files(repo, REGRESSED)
    answer = stop(repo)
    assert answer["decision"] == "block" and "test_plain" in answer["reason"]
    write_files(repo, PROVEN)
    answer = stop(repo, stop_hook_active=True, cwd=str(repo / ".claude"))
    assert "decision" not in answer and "proven" in answer["systemMessage"]


@pytest.mark.slow
def test_a_suite_that_cannot_run_does_not_block(repo):
    write_files(repo, PROVEN)
    answer = stop(repo, "--test no-such-program")
    assert "decision" not in answer and "no-such-program" in answer["systemMessage"]


@pytest.mark.slow
def test_work_goes_back_three_times_in_a_turn(repo, stand_in):
    stand_in("doggedly", "echo FAILED; exit 1")
    answers = []
    for number, continuing in enumerate([False, True, True, True, True, False]):
        write_files(repo, {"shop.py": "#" * number})
        answers.append(stop(repo, stop_hook_active=continuing))
    assert ["decision" in answer for answer in answers] == [True, True, True, False, False, True]
    assert "FAILED" in answers[3]["systemMessage"]


def test_the_same_work_is_judged_once_in_a_session(repo, stand_in):
    calls = stand_in("doggedly", "echo FAILED; exit 1")
    write_files(repo, {"new folder/größe.py": ""})
    assert "decision" in stop(repo)
    assert [stop(repo, stop_hook_active=True), stop(repo)] == [{}, {}]
    assert "decision" in stop(repo, session_id="another")
    assert calls() == [["verify", "--uncommitted", "--allow-empty", "--require-proof"]] * 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "given", "said"),
    [
        ("exec sleep 60", {"flags": "--time-limit 0.1"}, "more than 0.1 seconds"),
        ("echo Crashed >&2; exit 1", {}, "Crashed"),
        ("", {"flags": "--time-limit soon"}, "--time-limit"),
        ("", {"stdin": ""}, "Stop event"),
        ("", {"stdin": "[]"}, "Stop event"),
        ("", {"cwd": "/"}, "git"),
    ],
)
def test_with_no_verdict_the_user_is_told_and_nothing_blocks(repo, stand_in, script, given, said):
    stand_in("doggedly", script)
    answer = stop(repo, **given)
    assert "decision" not in answer and said in answer["systemMessage"]
