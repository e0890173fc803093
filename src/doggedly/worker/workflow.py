"""All that Temporal knows of a run: that somebody should drive it."""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, is_cancelled_exception

QUEUE = "doggedly"
DRIVE = "drive"
ATTEMPTS = 10

_SILENCE = timedelta(seconds=8)
# These waits follow a lost worker. An interrupted run asks for longer ones itself.
_RETRIES = RetryPolicy(backoff_coefficient=1, maximum_attempts=ATTEMPTS)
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
    async def run(self, run_id: str) -> None:
        self._woken = False
        try:
            handed_back = await workflow.execute_activity(
                DRIVE,
                run_id,
                start_to_close_timeout=_LONGEST,
                heartbeat_timeout=_SILENCE,
                retry_policy=_RETRIES,
                cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
            )
        except ActivityError as error:
            if is_cancelled_exception(error) or not self._woken:
                raise
            handed_back = False
        if handed_back or self._woken:
            workflow.continue_as_new(run_id)
