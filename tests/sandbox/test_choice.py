import sys
from pathlib import Path

import pytest

from doggedly.base.errors import Broken
from doggedly.base.settings import Settings
from doggedly.sandbox import open_sandbox
from doggedly.sandbox.base import with_relative_paths


@pytest.mark.parametrize(
    ("platform", "settings", "expected"),
    [
        ("linux", {}, "bubblewrap"),
        ("linux", {"image": "python"}, "container"),
        ("darwin", {}, "container"),
        ("darwin", {"sandbox": "none"}, "none"),
        ("linux", {"sandbox": "bubblewrap", "image": "python"}, "bubblewrap"),
    ],
)
def test_choice(monkeypatch, platform, settings, expected):
    monkeypatch.setattr(sys, "platform", platform)
    assert open_sandbox(Settings(**settings)).name == expected


@pytest.mark.parametrize(
    ("complaint", "fix"),
    [
        (None, "apt install bubblewrap"),
        ("bwrap: setting up uid map: Permission denied", "apparmor_parser"),
        ("bwrap: No permissions to create new namespace", "Allow unprivileged user namespaces"),
    ],
)
async def test_a_sandbox_that_cannot_start_runs_nothing(tmp_path, monkeypatch, complaint, fix):
    if complaint:
        (tmp_path / "bwrap").write_text(f"#!/bin/sh\necho '{complaint}' >&2\nexit 1\n")
        (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Broken, match=f"{fix}.*--sandbox none"):
        await open_sandbox(Settings(sandbox="bubblewrap")).run("echo > ran", tmp_path, {})
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ('File "/a/repo/src/x.py", line 1', 'File "src/x.py", line 1'),
        ("rootdir: /a/repo\n", "rootdir: .\n"),
        ("at file:///a/repo/x.js:1", "at x.js:1"),
        ("\x1b[31m/a/repo/x.py", "\x1b[31mx.py"),
        ("/a/repo-two/x /b/a/repo/x /a/repo.git", "/a/repo-two/x /b/a/repo/x /a/repo.git"),
    ],
)
def test_paths_are_made_relative(output, expected):
    assert with_relative_paths(output, Path("/a/repo")) == expected
