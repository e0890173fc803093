"""Loading the user's own code from a `module:attribute` reference."""

import importlib
import sys
from functools import reduce
from pathlib import Path
from typing import Any

from doggedly.core.errors import DoggedlyError


def load(reference: str, folder: Path) -> Any:
    """`folder` is searched too, as `python -m` searches the current one. `path/file.py:name` also works."""
    module, _, attribute = reference.rpartition(":")
    if not module or not attribute:
        raise DoggedlyError(f"`{reference}` does not name Python code. Write it as module:attribute.")
    if module.endswith(".py"):
        file = folder / module
        folder, module = file.parent, file.stem
    if str(folder) not in sys.path:
        # Last, so that a stray file there cannot stand in for a library that we import later.
        sys.path.append(str(folder))
        importlib.invalidate_caches()
    try:
        loaded = importlib.import_module(module)
    except (Exception, SystemExit) as error:
        raise DoggedlyError(
            f"Cannot import `{module}` ({type(error).__name__}: {error}). "
            f"Mend it, install it, or put it in {folder}."
        ) from None
    try:
        return reduce(getattr, attribute.split("."), loaded)
    except AttributeError:
        where = getattr(loaded, "__file__", None) or module
        raise DoggedlyError(f"{where} has no `{attribute}`. Check the name after the colon.") from None
