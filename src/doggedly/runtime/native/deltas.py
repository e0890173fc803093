"""Keeps what a `DeltaChannel` holds at each step, for people who look at the run.

A checkpoint has only the channel's updates. Adding them up takes the user's reducer, and looking at a run
never imports the user's code. So each step notes how these channels' JSON differs from the step before.
"""

import json
from bisect import bisect_left
from typing import Any

from langgraph.channels import DeltaChannel

from doggedly.base.text import Json
from doggedly.runtime.journal import plain
from doggedly.runtime.native.scope import Invocation
from doggedly.runtime.storage import notes
from doggedly.runtime.storage.backend import Sql


class Recorder:
    def __init__(self, run: Invocation, loop: Any) -> None:
        self._run, self._loop = run, loop
        self._last: dict[str, tuple[str | None, str]] = {}

    def record(self) -> None:
        checkpoint, changes = self._loop.checkpoint["id"], {}
        for key, channel in self._loop.channels.items():
            if isinstance(channel, DeltaChannel) and channel.is_available():
                base, old = self._last.get(key, (None, ""))
                new = json.dumps(plain(channel.get()))
                head = _common_prefix_length(old, new)
                tail = _common_prefix_length(old[head:][::-1], new[head:][::-1])
                changes[key] = [base, head, new[head : len(new) - tail], tail]
                self._last[key] = checkpoint, new
        if changes:
            self._run.write(lambda sql: notes.put(sql, self._run.run_id, f"deltas:{checkpoint}", changes))


def _common_prefix_length(old: str, new: str) -> int:
    return bisect_left(
        range(min(len(old), len(new))), True, key=lambda size: not new.startswith(old[: size + 1])
    )


def values(sql: Sql, run_id: str, checkpoint: str) -> Json:
    found = {}
    for key, change in (notes.get(sql, run_id, f"deltas:{checkpoint}") or {}).items():
        changes, text = [change], ""
        while base := changes[-1][0]:
            changes.append(notes.get(sql, run_id, f"deltas:{base}")[key])
        for _, head, middle, tail in reversed(changes):
            text = text[:head] + middle + text[len(text) - tail :]
        found[key] = json.loads(text)
    return found
