"""Starting and ending our own process quickly. A program that imports doggedly is left as it is."""

import atexit
import gc

_ALLOCATIONS_A_COLLECTION = 50_000


def tune() -> None:
    # Imports make a million objects and no garbage, and Python's default would scan them again and again.
    gc.set_threshold(_ALLOCATIONS_A_COLLECTION)
    atexit.register(gc.freeze)  # and again, several times, on the way out
