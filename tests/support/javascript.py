"""Projects that use the real JavaScript tools, which `.ci/run` installs in tests/support/js."""

import json
import os
from pathlib import Path

import pytest

from tests.support.needs import need

_TOP = Path(__file__).with_name("js")


def installed(age, monkeypatch):
    """Gives what adds the `oldest` or `newest` packages to a checkout. The newest run on the newest node."""
    need("npm")
    modules, node = _TOP / age / "node_modules", _TOP / age / ".node/bin"
    if not modules.is_dir() or (age == "newest" and not node.is_dir()):
        pytest.skip(f"needs what .ci/run installs in tests/support/js/{age}")
    monkeypatch.setenv("PATH", f"{node.resolve()}{os.pathsep}{os.environ['PATH']}")
    return lambda top: (top / "node_modules").symlink_to(modules.resolve())


def package(script, kind="commonjs"):
    return {"package.json": json.dumps({"scripts": {"test": script}, "type": kind})}
