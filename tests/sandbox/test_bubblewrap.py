"""What only bubblewrap does, since it shows the machine's own /usr."""

import pytest

from doggedly.base.settings import Settings
from doggedly.sandbox import bubblewrap, open_sandbox
from tests.support.sandbox import sandbox_name


async def test_an_installers_settings_are_readable_and_empty(tmp_path, monkeypatch):
    """Yarn stops at a settings file that it cannot read."""
    if sandbox_name() != "bubblewrap":
        pytest.skip("needs a working bwrap")
    file = "/usr/bin/tac"  # stands for /usr/etc/npmrc, which a test may not write
    monkeypatch.setattr(bubblewrap, "_INSTALLERS_SETTINGS", [file])
    result = await open_sandbox(Settings(sandbox="bubblewrap")).run(f"cat {file}", tmp_path, {})
    assert (result.exit_code, result.output) == (0, "")
