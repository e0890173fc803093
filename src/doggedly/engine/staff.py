"""What staff do with a ticket that was handed over. Each function is one transaction."""

from doggedly.core.errors import Conflict, DoggedlyError
from doggedly.core.run import Json
from doggedly.storage import events, handovers, runs
from doggedly.storage.backend import Sql


def answer(sql: Sql, run_id: str, turn_input: Json, message: str, row: int | None) -> None:
    """The answer is a turn of the conversation, so that the model knows of it and an export holds it."""
    stored = runs.lock(sql, run_id)
    if stored.run.status not in ("succeeded", "failed"):
        raise Conflict(
            f"`{run_id}` is {stored.run.status}, and staff can answer only once it has finished. "
            f"See `doggedly show {run_id}`."
        )
    # Staff may also answer a single ticket that was never handed over.
    if row is not None or stored.run.input.get("batch"):
        _check_open(sql, run_id, row)
    handovers.remove(sql, run_id, row)
    events.add(sql, run_id, "staff", f"{_about(row)}{message}", data={"row": row})
    runs.set_status(sql, run_id, "queued", turn=stored.turn + 1, turn_input=turn_input, output={})


def close(sql: Sql, run_id: str, note: str, row: int | None) -> None:
    runs.lock(sql, run_id)
    _check_open(sql, run_id, row)
    handovers.remove(sql, run_id, row)
    message = f"{_about(row)}Staff closed the ticket without an answer. {note}".strip()
    events.add(sql, run_id, "closed", message, data={"row": row})


def _check_open(sql: Sql, run_id: str, row: int | None) -> None:
    if handovers.find(sql, run_id, row):
        return
    rows = [str(each.row) for each in handovers.open_ones(sql, run_id) if each.row]
    if rows:
        more = ", …" if rows[20:] else ""
        raise DoggedlyError(f"Give --row one of the open rows of `{run_id}`: {', '.join(rows[:20])}{more}.")
    which = f"`{run_id}`" if row is None else f"Row {row} of `{run_id}`"
    raise Conflict(f"{which} is not waiting for staff. Somebody may have answered or closed it.")


def _about(row: int | None) -> str:
    return f"Row {row:,}: " if row else ""
