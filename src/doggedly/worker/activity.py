"""The one activity: drive a run until it ends or waits."""

import asyncio
from datetime import timedelta

from temporalio import activity
from temporalio.client import AsyncActivityCancelledError
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.service import RPCError

from doggedly.core.errors import DoggedlyError
from doggedly.worker.active_runs import Shift
from doggedly.worker.workflow import DRIVE

HEARTBEAT = timedelta(seconds=1)
_ATTEMPTS = 10
_FIRST_WAIT = timedelta(seconds=2)
_LONGEST_WAIT = timedelta(minutes=2)


class Activities:
    def __init__(self, shift: Shift) -> None:
        self._shift = shift

    @activity.defn(name=DRIVE)
    async def drive(self, run_id: str) -> bool:
        """Returns whether another worker should go on with it at once."""
        await _confirm_ours()
        driving = self._shift.call(self._shift.drive(run_id))
        try:
            while not (await asyncio.wait([driving], timeout=HEARTBEAT.total_seconds()))[0]:
                activity.heartbeat()
        except asyncio.CancelledError:
            # Either a person cancelled the workflow, or Temporal gave up on us and tries elsewhere.
            why = activity.cancellation_details()
            wanted = bool(why and why.cancel_requested)
            stop = self._shift.cancel if wanted else self._shift.let_go
            await asyncio.gather(self._shift.call(stop(run_id)), driving, return_exceptions=True)
            if wanted:
                raise
            raise _stale() from None
        try:
            run = driving.result()
        except DoggedlyError:
            raise _try_later(run_id) from None
        if run and run.status == "interrupted":
            raise _try_later(run_id)
        return run is None


async def _confirm_ours() -> None:
    """Raises if this task timed out while we were frozen: we must not evict the worker that has it now."""
    handle = activity.client().get_async_activity_handle(task_token=activity.info().task_token)
    try:
        await handle.heartbeat()
    except (RPCError, AsyncActivityCancelledError):
        raise _stale() from None


def _stale() -> ApplicationError:
    return ApplicationError("This worker no longer has the task.", category=ApplicationErrorCategory.BENIGN)


def _try_later(run_id: str) -> ApplicationError:
    """Without the reason, which can quote the user's code: Temporal holds nothing but ids."""
    attempt = activity.info().attempt
    return ApplicationError(
        f"The run was interrupted. `doggedly show {run_id}` says why.",
        next_retry_delay=min(_FIRST_WAIT * 2 ** min(attempt - 1, _ATTEMPTS), _LONGEST_WAIT),
        non_retryable=attempt >= _ATTEMPTS,
        category=ApplicationErrorCategory.BENIGN,
    )
