"""Starting and ending our own process quickly. A program that imports doggedly is left as it is."""

import atexit
import gc

_ALLOCATIONS_AT_START = 600_000
_ALLOCATIONS_A_COLLECTION = 50_000


def tune() -> None:
    # Imports make half a million objects and no garbage, which Python's default would scan again and again.
    gc.set_threshold(_ALLOCATIONS_AT_START)
    gc.callbacks.append(_after_the_start)
    atexit.register(gc.freeze)  # and again, several times, on the way out


def _after_the_start(*_: object) -> None:
    """A process that lives long must collect its garbage in good time."""
    gc.set_threshold(_ALLOCATIONS_A_COLLECTION)
