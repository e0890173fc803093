"""All that Temporal knows of a run: that somebody should drive it."""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import Priority, RetryPolicy
from temporalio.exceptions import ActivityError, is_cancelled_exception

QUEUE = "doggedly"
DRIVE = "drive"

_SILENCE = timedelta(seconds=8)
# For lost workers, of which a long run may see many. An interrupted run waits longer and gives up sooner.
_RETRIES = RetryPolicy(backoff_coefficient=1, maximum_attempts=100)
_ONCE = RetryPolicy(maximum_attempts=1)
_AHEAD = Priority(priority_key=1)
# Temporal demands a limit. The real one is the run's budget.
_LONGEST = timedelta(days=365)


@workflow.defn(name="doggedly-run", sandboxed=False)
class RunWorkflow:
    """Has a run driven until it ends or waits, so waiting costs nothing. An answer starts it again."""

    def __init__(self) -> None:
        self._woken = False

    @workflow.signal
    def wake(self) -> None:
        """Note that something changed, perhaps too late for the driver to see it."""
        self._woken = True

    @workflow.run
    async def run(self, run_id: str, begun: bool) -> None:
        """Drive the run. One that has `begun` goes ahead of the queue, where a retry would join its end."""
        self._woken = False
        try:
            again = await workflow.execute_activity(
                DRIVE,
                run_id,
                start_to_close_timeout=_LONGEST,
                heartbeat_timeout=_SILENCE,
                retry_policy=_RETRIES if begun else _ONCE,
                priority=_AHEAD if begun else Priority.default,
                cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
            )
        except ActivityError as error:
            if is_cancelled_exception(error) or (begun and not self._woken):
                raise
            again = True
        if again or self._woken:
            workflow.continue_as_new(args=[run_id, True])
