"""Notes what a run puts in its graph's `InMemoryStore`, so that another process can resume the run."""

from collections import Counter
from typing import Any
from weakref import WeakKeyDictionary

from langgraph.store.base import Item
from langgraph.store.memory import InMemoryStore

from doggedly.base.errors import StateError
from doggedly.runtime.native.scope import SCOPE, Invocation, wait_for, wrap
from doggedly.runtime.storage import effects, notes
from doggedly.runtime.storage.backend import Sql

_GROUP = "store"
# How many of each run's changes a store has. Making one again could undo what another run did since.
_APPLIED: WeakKeyDictionary[Any, Counter[str]] = WeakKeyDictionary()


def install() -> None:
    wrap(InMemoryStore, "_apply_put_ops", _put)


async def restore(run: Invocation) -> None:
    if not isinstance(store := run.graph.store, InMemoryStore):
        return
    applied = _APPLIED.setdefault(store, Counter())

    def missing(sql: Sql) -> list[Any]:
        numbers = range(applied[run.run_id], effects.count(sql, run.run_id, "", _GROUP))
        return [notes.get(sql, run.run_id, f"{_GROUP}:{number}") for number in numbers]

    for note in await run.services.database.read(missing):
        namespace, key, item, vectors = run.graph.checkpointer.serde.from_json(note)
        store._vectors[namespace][key] = vectors
        if item:
            store._data[namespace][key] = Item(namespace=namespace, key=key, **item)
        else:
            store._data[namespace].pop(key, None)
        applied[run.run_id] += 1


def _put(original: Any, store: Any, changes: Any) -> None:
    original(store, changes)
    scope = SCOPE.get()
    if not (scope and changes) or store is not (run := scope.run).graph.store or run.finished:
        return
    stored = []
    for namespace, key in changes:
        item = store._data[namespace].get(key)
        fields = item and {name: getattr(item, name) for name in ("value", "created_at", "updated_at")}
        change = [namespace, key, fields, store._vectors[namespace].get(key, {})]
        try:
            stored.append(run.graph.checkpointer.serde.to_json(key, change))
        except StateError:
            lost = f"The store's item `{key}` is not plain data, so another process would resume without it."
            wait_for(run.services.accounts.notice(lost))

    def note(sql: Sql) -> int:
        first = effects.count(sql, run.run_id, "", _GROUP)
        for number, each in enumerate(stored, first):
            notes.put(sql, run.run_id, f"{_GROUP}:{number}", each, _GROUP)
        return first + len(stored)

    applied = _APPLIED[store]
    applied[run.run_id] = max(run.write(note), applied[run.run_id])
