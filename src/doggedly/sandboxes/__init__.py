"""Where untrusted commands run."""

import sys

from doggedly.core.ports.sandbox import Sandbox
from doggedly.core.settings import Settings
from doggedly.sandboxes.bubblewrap import Bubblewrap
from doggedly.sandboxes.container import Container
from doggedly.sandboxes.unconfined import Unconfined

__all__ = ["open_sandbox"]


def open_sandbox(settings: Settings) -> Sandbox:
    """Starts nothing. The choice never depends on what works here, so there is no silent downgrade."""
    if settings.sandbox == "none":
        return Unconfined(settings)
    wants_container = bool(settings.image) or sys.platform != "linux"
    if settings.sandbox == "container" or (settings.sandbox == "auto" and wants_container):
        return Container(settings)
    return Bubblewrap(settings)
