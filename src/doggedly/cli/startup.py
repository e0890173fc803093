"""Starting and ending our own process quickly. A program that imports doggedly is left as it is.

Model SDKs define thousands of classes for APIs that we never call, because each of their packages imports
all its modules to re-export their names. Here such a package imports a module when its name is asked for.
"""

import atexit
import gc
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

_DEFERRED = (
    "anthropic.",
    "langchain_anthropic.",
    "langchain_openai.",
    "langgraph_sdk.",
    "langsmith.",
    "openai.",
)
_ALLOCATIONS_A_COLLECTION = 50_000


def tune() -> None:
    # Imports make a million objects and no garbage, and Python's default would scan them again and again.
    gc.set_threshold(_ALLOCATIONS_A_COLLECTION)
    atexit.register(gc.freeze)  # and again, several times, on the way out
    # httpx imports Rich and Pygments for a command line of its own, and does without if this fails.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    defer_exports(_DEFERRED)


def defer_exports(prefixes: Sequence[str]) -> None:
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder(tuple(prefixes)))


class _Finder:
    def __init__(self, prefixes: tuple[str, ...]) -> None:
        self._prefixes = prefixes

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        # An SDK may import a vendored package only to learn whether its dependencies are installed.
        if not f"{name}.".startswith(self._prefixes) or "._vendor" in name:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and spec.submodule_search_locations and type(spec.loader) is SourceFileLoader:
            spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        found = _only_exports(self.name, self.get_data(self.path))
        if found is None:
            return super().exec_module(module)
        exports, constants = found

        def look_up(name: str) -> Any:
            if name in exports:
                source, original = exports[name]
                value = getattr(import_module(source), original)
            elif any(f"{source}.".startswith(f"{self.name}.{name}.") for source, _ in exports.values()):
                value = import_module(f"{self.name}.{name}")
            else:
                raise AttributeError(f"module {self.name!r} has no attribute {name!r}")
            setattr(module, name, value)
            return value

        public = [name for name in exports if not name.startswith("_")]
        vars(module).update({"__all__": public, **constants}, __getattr__=look_up)
        vars(module)["__dir__"] = lambda: sorted({*vars(module), *exports})
        return None


def _only_exports(package: str, source: bytes) -> tuple[dict[str, tuple[str, str]], dict[str, Any]] | None:
    """Its names, each with its module and name there, and its constants. None if it does anything else."""
    import ast
    from importlib.util import resolve_name

    exports: dict[str, tuple[str, str]] = {}
    constants: dict[str, Any] = {}
    for node in ast.parse(source).body:
        match node:
            case ast.ImportFrom(module="__future__"):
                pass
            case ast.Expr(value=ast.Constant(value=text)):
                constants["__doc__"] = text
            case ast.ImportFrom(module=str(module), names=names, level=level) if names[0].name != "*":
                origin = resolve_name("." * level + module, package)
                exports |= {name.asname or name.name: (origin, name.name) for name in names}
            case ast.Assign(targets=[ast.Name(id="__all__" | "__version__" as name)], value=value):
                try:
                    constants[name] = ast.literal_eval(value)
                except ValueError:
                    return None
            case _:
                return None
    origins = {origin for origin, _ in exports.values()}
    # A module that was imported directly would take the place of an export of the same name.
    clashes = package in origins or any(f"{package}.{name}" in origins for name in exports)
    return None if clashes else (exports, constants)
