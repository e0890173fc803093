"""Gives a replay the recorded answers, side effects and turns, in place of people and the outside world.

It is kept in the database, so a replay that is killed and resumed is still a replay.
"""

import threading
from collections import defaultdict

from doggedly.base.errors import Broken
from doggedly.base.text import Json, digest, one_line
from doggedly.models.model import Request
from doggedly.runtime import steering
from doggedly.runtime.run import Answer
from doggedly.runtime.storage import approvals, effects, events, notes, records, runs
from doggedly.runtime.storage.approvals import Question
from doggedly.runtime.storage.backend import Sql
from doggedly.runtime.storage.runs import StoredRun


def answer(sql: Sql, stored: StoredRun, question: Question) -> bool:
    """Give a new question the answer that it got before. False if there was none."""
    run_id, recording = stored.run.id, stored.origin.get("replay")
    if recording is None:
        return False

    def subject(asked: Question) -> tuple[str | None, str, str]:
        return asked.task, asked.approval.kind, asked.approval.question

    answered = approvals.answered(sql, run_id)
    if (stop := cancelled(stored)) and len(answered) >= stop["answers"]:
        return False
    earlier = sum(subject(asked) == subject(question) for asked in answered)
    same = [
        each
        for each in records.get(sql, recording["answers"])
        if (each["task"], each["kind"], each["question"]) == subject(question)
    ]
    # The interrupts of a node share one note of their source, and are stored in a fixed order instead.
    own = [] if question.approval.kind == "interrupt" else _of_branch(sql, run_id, question.approval.id, same)
    if found := own or same[earlier:]:
        given = Answer(approved=found[0]["approved"], note=found[0]["note"], value=found[0]["value"])
        approvals.set_answer(sql, run_id, question.approval.id, given)
        message = f"As recorded. {steering.record(question.approval, given)}"
        events.add(sql, run_id, "answer", message, task=question.task)
    return bool(found)


def _of_branch(sql: Sql, run_id: str, key: str, same: list[Json]) -> list[Json]:
    """Return the unused recorded calls of this key's branch, if other branches made equal calls."""
    branch = (notes.get(sql, run_id, notes.source_key(key)) or {}).get("branch", [])
    own = [each for each in same if each.get("branch", []) == (branch if any(branch) else [])]
    return [] if own == same else own[notes.place(sql, run_id, digest(own), digest([key, own])) :]


def cancelled(stored: StoredRun, ahead: int = 0) -> Json | None:
    """Return how much of the recording had been used when this turn was cancelled, or None if it was not."""
    recording = stored.origin.get("replay")
    found: Json | None = recording and recording["cancelled"].get(str(stored.turn + ahead))
    return found


def next_turn(sql: Sql, stored: StoredRun) -> bool:
    """Continue an ended conversation as the person did. False if they did not."""
    run_id, recording = stored.run.id, stored.origin.get("replay")
    if not (recording and (left := records.get(sql, recording["replies"])[stored.turn :])):
        return False
    approvals.withdraw_all_but(sql, run_id, [])
    events.add(sql, run_id, "reply", "The person's next message, as recorded.")
    begun: Json = {"status": "running", "reason": None, "output": {}}
    # The budget keeps a cancelled turn from taking the replies of later ones.
    if (stop := cancelled(stored, 1)) or cancelled(stored):
        begun["settings"] = stored.settings | {"max_calls": stop["calls"] if stop else recording["max_calls"]}
    runs.update(sql, run_id, turn=stored.turn + 1, turn_input=left[0], **begun)
    return True


def effect(sql: Sql, run_id: str, recording: Json, key: str, name: str, task: str | None) -> None:
    """Note an effect as it was recorded, so that it is not run."""
    earlier = effects.count(sql, run_id, name, task)
    if not effects.begin(sql, run_id, key, name, task):
        return
    recorded = records.get(sql, recording["effects"])
    if stop := cancelled(runs.get(sql, run_id)):
        recorded = recorded[: stop["effects"]]
    same = [each for each in recorded if (each["name"], each["task"]) == (name, task)]
    if not (found := _of_branch(sql, run_id, key, same) or same[earlier:]):
        raise no_result(name)
    if found[0]["outcome"] is not None:
        effects.finish(sql, run_id, key, found[0]["outcome"])


def no_result(name: str) -> Broken:
    return Broken(
        f"The recording has no result for {one_line(name, 200)}, and a replay never acts on the outside "
        "world. Start a new run to have it done."
    )


class Recording:
    """The recorded tool calls and model calls of a user's graph."""

    def __init__(self, sql: Sql, run_id: str, recording: Json) -> None:
        listed = records.get(sql, recording["graph"])
        used = {note.get("recorded") for note in notes.listed(sql, run_id, notes.TOOL).values()}
        self.cancelled = cancelled(runs.get(sql, run_id))
        self.lock = threading.Lock()
        self.tools: dict[str, dict[int, Json]] = {}
        """For each tool's name, its calls that the replay has not used yet, by number."""
        for number, effect in enumerate(listed["tools"]):
            unused = self.tools.setdefault(effect["name"], {})
            unused |= {} if number in used else {number: effect}
        self._calls: dict[tuple[str, str | None], list[Json]] = defaultdict(list)
        for call in listed["calls"]:
            self._calls[call["role"], call["task"]].append(call)

    def index(self, request: Request, branch: list[int]) -> int:
        """The place of a request among its role's recorded calls, which include those inside tools."""
        calls = self._calls[request.role, request.task]
        places = [place for place, call in enumerate(calls) if not call["in_tool"]]
        if request.index >= len(places):
            return max(request.index, len(calls))
        wanted = (request.prompt, branch if any(branch) else [])
        same = [place for place in places if (calls[place]["prompt"], calls[place]["branch"] or []) == wanted]
        return min(same, key=lambda place: abs(place - places[request.index]), default=places[request.index])
