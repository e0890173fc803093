"""Writes a graph's state to checkpoints so that it comes back as it was, or says which key does not.

LangGraph's format turns a tuple into a list, and an object of an unknown class into a dict, without a word.
So each value of a user's graph is read back before it is stored. One that differs is written again as calls
of constructors. If it still differs, it is marked: the run goes on, but is not resumed from that value.
"""

import base64
import copy
import dataclasses
import logging
import math
import re
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Collection, Sequence
from contextlib import suppress
from contextvars import ContextVar
from datetime import datetime
from typing import Any, Literal

import ormsgpack
from langchain_core.messages import AIMessage
from langgraph.checkpoint.base import BaseCheckpointSaver, Checkpoint
from langgraph.checkpoint.serde import jsonplus
from langgraph.checkpoint.serde.types import _DeltaSnapshot
from langgraph.types import Send
from pydantic import AnyHttpUrl, AnyUrl, BaseModel, HttpUrl

from doggedly.base.errors import Broken, StateError
from doggedly.base.text import digest, one_line, storable

_INEXACT = "__inexact__"
_URLS = (AnyUrl, AnyHttpUrl, HttpUrl)
_BUILT_INS = (tuple, dict, str, int, type, Counter, OrderedDict, defaultdict, *_URLS)
_NUMPY_SCALARS = [("numpy", name) for name in ("bool", "int32", "int64", "float32", "float64")]
_PACKED = "__packed__"
_NOT_STATE = ("branch:", "join:", "__error", "__interrupt__", "__resume__")
_NAMES = {
    "__start__": "The input of a subgraph",
    "__pregel_tasks": "The argument of a Send",
    "__end__": "The result of the entrypoint",
    "__previous__": "The result of the entrypoint",
    "__return__": "The result of a task",
}
_CHECKING = ContextVar("checking", default=False)
_CLASSES: ContextVar[Collection[tuple[str, ...]]] = ContextVar("classes", default=())
# LangGraph warns of each value that it cannot rebuild, which a check is there to find.
logging.getLogger(jsonplus.__name__).addFilter(lambda _: not _CHECKING.get())


@dataclasses.dataclass
class _Extension:
    code: int
    data: bytes


class Serializer(jsonplus.JsonPlusSerializer):
    """Rebuilds only the listed classes. LangGraph's default imports and calls whatever a checkpoint names."""

    def __init__(
        self, classes: Collection[tuple[str, ...]] = (), use: Literal["plain", "resume", "copy"] = "plain"
    ) -> None:
        """Set `use` to "plain" for built-in agents and for reading. The others check what they write."""
        built_in = [(kind.__module__, kind.__name__) for kind in _BUILT_INS]
        built_in += [*_NUMPY_SCALARS, (__name__, _assemble.__name__)]
        super().__init__(allowed_msgpack_modules=[*built_in, *classes])
        self._classes, self._use = classes, use

    def _load(self, data: tuple[str, bytes]) -> Any:
        token = _CLASSES.set(self._classes)
        try:
            return super().loads_typed(data)
        finally:
            _CLASSES.reset(token)

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        try:
            value = self._load(data)
        except (ValueError, NotImplementedError) as error:
            raise Broken(
                f"A checkpoint of this run is damaged ({error}), and was left as it is. "
                "Restore a backup of the database, or start a new run."
            ) from None
        return self._unmarked(value) if self._use != "copy" and _INEXACT.encode() in data[1] else value

    def _unmarked(self, value: Any) -> Any:
        match value:
            case _DeltaSnapshot():
                return _DeltaSnapshot(self._unmarked(value.value))
            case {"channel_values": dict(values), "channel_versions": _}:
                return value | {"channel_values": {key: self._unmarked(each) for key, each in values.items()}}
            case {"__inexact__": [subject, kind, original, inner]}:
                if self._use == "resume" and digest(shape(inner)) != original:
                    advice = "Keep"
                    if all(name != kind for _, name in self._classes):
                        advice = (
                            "If that is a Pydantic model, a dataclass or an enum, define or import it at "
                            "the top of your module, and resume. Otherwise keep"
                        )
                    raise StateError(
                        f"{subject} holds a `{kind}` that does not come back from its checkpoint as it was, "
                        f"so the run cannot go on. {advice} plain data there, and start a new run."
                    )
                return inner
        return value

    def kept(self, key: str, value: Any) -> Any:
        """What to store for this key's value."""
        if self._use == "plain" or key.startswith(_NOT_STATE):
            return value
        if isinstance(value, _DeltaSnapshot):
            return _DeltaSnapshot(self.kept(key, value.value))
        if self._survives(value, value):
            return value
        subject = _NAMES.get(key, f"The state's key `{key}`")
        try:
            explicit = self._explicit(value)
            self.dumps_typed(explicit)
        except (TypeError, ValueError, RecursionError):
            raise StateError(
                f"{subject} holds a `{self._culprit(value)}`, which cannot be stored in a checkpoint. Keep "
                "plain data there and make the object in the node that needs it, or declare the key as "
                "`Annotated[..., UntrackedValue]`. Then resume."
            ) from None
        if self._survives(explicit, value, exact=False):
            return explicit
        return {_INEXACT: [subject, self._culprit(value), digest(shape(value)), explicit]}

    def to_json(self, key: str, value: Any) -> Any:
        """The value as a checkpoint would hold it, but with its texts readable, so they can be masked."""
        return _unpacked(self.dumps_typed([self.kept(key, value)])[1])[0]

    def from_json(self, data: Any) -> Any:
        """Rebuild a value from `to_json`. Like a checkpoint, the data can name only the listed classes."""
        try:
            return self._unmarked(self._load(("msgpack", _packed([data])))[0])
        except (TypeError, ValueError, RecursionError) as error:
            raise StateError(f"A stored value is damaged ({error}).") from None

    def _survives(self, stored: Any, value: Any, *, exact: bool = True) -> bool:
        token = _CHECKING.set(True)
        try:
            return bool(shape(self._load(self.dumps_typed(stored)), exact) == shape(value, exact))
        except (TypeError, ValueError, RecursionError):
            return False
        finally:
            _CHECKING.reset(token)

    def _culprit(self, value: Any, depth: int = 20) -> str:
        """The class of the innermost part that is not kept."""
        for part in (_parts(value) or ()) if depth else ():
            with suppress(TypeError, ValueError, RecursionError):
                if self._survives(self._explicit(part), part, exact=False):
                    continue
            return self._culprit(part, depth - 1)
        return one_line(type(value).__qualname__)

    def _explicit(self, value: Any) -> Any:
        """The value as LangGraph's format writes a call of a constructor, where it would lose something."""
        kind, each = type(value), self._explicit

        def call(made: Any, arguments: Any, code: int = jsonplus.EXT_CONSTRUCTOR_POS_ARGS) -> Any:
            return ormsgpack.Ext(code, self.dumps_typed([made.__module__, made.__name__, arguments])[1])

        if (fields := _fields(value)) is not None:
            code = (
                jsonplus.EXT_PYDANTIC_V2 if isinstance(value, BaseModel) else jsonplus.EXT_CONSTRUCTOR_KW_ARGS
            )
            fields = {name: each(field) for name, field in fields.items()}
            made, place = call(kind, fields, code), (kind.__module__, kind.__name__)
            if place not in self._classes or self._survives(made, value, exact=False):
                return made
            return call(_assemble, [*place, fields, each(getattr(value, "__pydantic_private__", None))])
        if kind in _URLS:
            return call(kind, [str(value)])
        if (kind.__module__, kind.__name__) in _NUMPY_SCALARS:
            return call(kind, [value.item()])
        if kind is list:
            return [each(item) for item in value]
        if kind in (tuple, set, frozenset, deque):
            return call(kind, [each(list(value)), *([value.maxlen] if kind is deque else [])])
        if kind is dict and all(type(key) is str and storable(key) == key for key in value):
            return {key: each(item) for key, item in value.items()}
        if kind is dict:
            return call(dict, [each([list(pair) for pair in value.items()])])
        if kind in (Counter, OrderedDict):
            return call(kind, [each(dict(value))])
        if kind is defaultdict and value.default_factory in (list, set, dict, int, float, str):
            return call(kind, [call(type, [value.default_factory()]), each(dict(value))])
        if kind is Send:
            return Send(value.node, each(value.arg), timeout=value.timeout)
        if kind is str and storable(value) != value:
            return call(str, [value.encode(errors="surrogatepass"), "utf-8", "surrogatepass"])
        if kind is int and value.bit_length() > 63:
            return call(int, [hex(value), 16])
        if kind is datetime and hasattr(value.tzinfo, "key"):
            return call(kind, [*value.timetuple()[:6], value.microsecond, value.tzinfo])
        return value


def _assemble(module: str, name: str, fields: dict[str, Any], private: Any) -> Any:
    """Rebuilds a model or a dataclass without its constructor, which would change or refuse its fields."""
    if (module, name) not in _CLASSES.get():
        return fields
    kind = getattr(sys.modules[module], name)
    if issubclass(kind, BaseModel):
        made, fields = kind.model_construct(**fields), {"__pydantic_private__": private}
    else:
        made = object.__new__(kind)
    for field, value in fields.items():
        object.__setattr__(made, field, value)
    return made


def _unpacked(data: bytes) -> Any:
    """MessagePack as JSON, without rebuilding any object. What JSON lacks is marked."""

    def convert(value: Any) -> Any:
        match value:
            case _Extension(code, inner):
                return {_PACKED: [code, _unpacked(inner)]}
            case bytes() if (text := value.decode(errors="replace")).encode() == value and "\0" not in text:
                return {_PACKED: ["utf-8", text]}
            case bytes():
                return {_PACKED: ["base64", base64.b64encode(value).decode()]}
            case float() if not math.isfinite(value):
                return {_PACKED: ["float", str(value)]}
            case list() | tuple():
                return [convert(item) for item in value]
            case dict() if all(isinstance(key, str) and key != _PACKED for key in value):
                return {key: convert(item) for key, item in value.items()}
            case dict():
                return {_PACKED: ["pairs", convert([part for pair in value.items() for part in pair])]}
        return value

    return convert(ormsgpack.unpackb(data, ext_hook=_Extension, option=ormsgpack.OPT_NON_STR_KEYS))


def _packed(data: Any) -> bytes:
    def convert(value: Any) -> Any:
        match value:
            case {"__packed__": [int(code), inner]}:
                return ormsgpack.Ext(code, _packed(inner))
            case {"__packed__": ["utf-8", str(text)]}:
                return text.encode()
            case {"__packed__": ["base64", text]}:
                return base64.b64decode(text)
            case {"__packed__": ["float", text]}:
                return float(text)
            case {"__packed__": ["pairs", parts]}:
                keys = [tuple(key) if isinstance(key, list) else key for key in convert(parts[::2])]
                return dict(zip(keys, convert(parts[1::2]), strict=True))
            case list():
                return [convert(item) for item in value]
            case dict():
                return {key: convert(item) for key, item in value.items()}
        return value

    return ormsgpack.packb(convert(data), option=ormsgpack.OPT_NON_STR_KEYS)


def for_own_graph(
    saver: BaseCheckpointSaver[Any], classes: Collection[tuple[str, ...]], use: Literal["resume", "copy"]
) -> BaseCheckpointSaver[Any]:
    """The same saver, for a user's graph that has these classes."""
    clone = copy.copy(saver)
    clone.serde = Serializer(classes, use)
    return clone


def kept_writes(serde: Any, writes: Sequence[tuple[str, Any]]) -> list[tuple[str, Any]]:
    return [(key, serde.kept(key, value)) for key, value in writes]


def kept_checkpoint(serde: Any, checkpoint: Checkpoint) -> Checkpoint:
    kept = checkpoint.copy()
    kept["channel_values"] = dict(kept_writes(serde, list(checkpoint["channel_values"].items())))
    return kept


def shape(value: Any, exact: bool = False) -> Any:
    """A value and its types as JSON, which is the same in every process.

    Unless it is `exact`, it leaves out what a provider attaches to a message, which may be its own objects.
    """
    kind = type(value)
    # A message's `text` is a subclass of str that adds nothing.
    if kind is str or (isinstance(value, str) and kind.__module__.startswith("langchain_core.")):
        return value
    if isinstance(value, AIMessage) and not exact:
        return [kind.__name__, shape([value.content, value.tool_calls, value.name])]
    if (parts := _parts(value)) is not None:
        shapes = [shape(part, exact) for part in parts]
        return [kind.__name__, *(sorted(shapes, key=repr) if isinstance(value, set | frozenset) else shapes)]
    if isinstance(value, datetime):
        return [kind.__name__, value.isoformat(), getattr(value.tzinfo, "key", "")]
    text = hex(value) if kind is int else repr(value)
    return [kind.__name__, re.sub(" at 0x[0-9a-f]+", "", text) if " at 0x" in text else text]


def _parts(value: Any) -> list[Any] | None:
    """What a container holds. None for anything else."""
    if isinstance(value, dict):
        return [part for pair in value.items() for part in pair]
    if isinstance(value, list | tuple | set | frozenset | deque):
        return [*value, *([value.maxlen] if isinstance(value, deque) else [])]
    if isinstance(value, Send):
        return [value.node, value.arg]
    if (fields := _fields(value)) is not None:
        return [*fields.values(), getattr(value, "__pydantic_private__", None)]
    return None


def _fields(value: Any) -> dict[str, Any] | None:
    if isinstance(value, BaseModel):
        fields = {name: vars(value)[name] for name in type(value).model_fields if name in vars(value)}
        return fields | (value.model_extra or {})
    if dataclasses.is_dataclass(type(value)):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return value._asdict() if isinstance(value, tuple) and hasattr(value, "_asdict") else None
