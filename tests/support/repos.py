"""Real git repositories for tests."""

import os
import subprocess
from pathlib import Path


def git(repo, *args):
    """Git's output, stripped. The developer's own configuration plays no part."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    identity = ["-c", "user.name=Ada Tester", "-c", "user.email=ada@example.com"]
    result = subprocess.run(["git", *identity, *args], cwd=repo, env=env, capture_output=True)
    assert result.returncode == 0, result.stderr.decode(errors="replace")
    return os.fsdecode(result.stdout).strip()


def write_files(folder, files):
    """Values are text or bytes, written exactly."""
    for name, content in files.items():
        file = Path(folder, name)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)


def make_repo(path, files):
    """A repository on the branch `main`, with one commit that holds `files`."""
    path = Path(path)
    path.mkdir(parents=True, exist_ok=True)
    git(path, "init", "--quiet", "--template=", "--initial-branch=main")
    write_files(path, files)
    git(path, "add", "--all")
    git(path, "commit", "--quiet", "--allow-empty", "--message", "Start")
    return path


def commit_files(repo, files, message="Meanwhile"):
    write_files(repo, files)
    git(repo, "add", "--", *files)
    git(repo, "commit", "--quiet", "--no-verify", "--no-gpg-sign", "--message", message)
    return git(repo, "rev-parse", "HEAD")
