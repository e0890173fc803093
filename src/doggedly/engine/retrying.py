"""When a failed request to a model is sent again, and after how long."""

from collections.abc import Awaitable, Callable

from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception,
    stop_after_attempt,
    wait_exponential,
    wait_random,
)

from doggedly.core.errors import ProviderError

LONGEST_WAIT = 300
"""Told to wait longer than this, the run waits for a person instead of holding a process."""
_BACK_OFF = wait_exponential(0.5, max=60) + wait_random(0, 0.5)
# An overload or a rate limit lasts minutes. Five retries wait 2, 7, 25, 86 and 120 seconds.
_BACK_OFF_WHEN_BUSY = wait_exponential(2, exp_base=3.5, max=120) + wait_random(0, 1)


def retrying(
    retries: int, seconds_left: Callable[[], float], report: Callable[[str], Awaitable[None]]
) -> AsyncRetrying:
    def wait(state: RetryCallState) -> float:
        error = _error(state)
        back_off = _BACK_OFF_WHEN_BUSY if error.busy else _BACK_OFF
        return min(back_off(state) if error.retry_after is None else error.retry_after, seconds_left())

    async def before_sleep(state: RetryCallState) -> None:
        await report(f"{_error(state)} Trying again in {state.upcoming_sleep:.1f} s.")

    return AsyncRetrying(
        retry=retry_if_exception(_is_transient),
        stop=stop_after_attempt(retries + 1),
        wait=wait,
        before_sleep=before_sleep,
        reraise=True,
    )


def _is_transient(error: BaseException) -> bool:
    return (
        isinstance(error, ProviderError)
        and error.action == "retry"
        and (error.retry_after or 0) <= LONGEST_WAIT
    )


def _error(state: RetryCallState) -> ProviderError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, ProviderError)
    return error
