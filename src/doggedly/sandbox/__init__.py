"""Where untrusted commands run."""

import sys
from pathlib import Path

from doggedly.base.secrets import Secrets
from doggedly.base.settings import Settings
from doggedly.sandbox.bubblewrap import Bubblewrap
from doggedly.sandbox.container import Container
from doggedly.sandbox.environment import Sandbox
from doggedly.sandbox.unconfined import Unconfined

__all__ = ["open_sandbox"]


def open_sandbox(settings: Settings, home: Path | None = None, secrets: Secrets | None = None) -> Sandbox:
    """Choose a sandbox without starting it. What works here plays no part, so there is no silent downgrade.

    `home` is where work trees are kept, and so where a container is probed.
    """
    if settings.sandbox == "none":
        return Unconfined(settings, home=None, secrets=secrets)
    wants_container = bool(settings.image) or sys.platform != "linux"
    if settings.sandbox == "container" or (settings.sandbox == "auto" and wants_container):
        return Container(settings, home, secrets)
    return Bubblewrap(settings, home=None, secrets=secrets)
