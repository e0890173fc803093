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
    """Ends when the run ends or waits, so a waiting run costs nothing. An answer starts it again."""

    def __init__(self) -> None:
        self._woken = False

    @workflow.signal
    def wake(self) -> None:
        """Something changed, perhaps too late for the driver to see it."""
        self._woken = True

    @workflow.run
    async def run(self, run_id: str, begun: bool) -> None:
        """A run that has `begun` goes ahead of the queue. A mere retry would join the end of it."""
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
