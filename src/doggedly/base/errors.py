"""Errors, split by who must act."""

from typing import Literal


class DoggedlyError(Exception):
    """Bad usage or input. The message names the cause and the fix."""


class UnknownRun(DoggedlyError):
    """No run has this id."""


class Conflict(DoggedlyError):
    """The request is well formed, but the run's present state does not allow it."""


class RunBusy(Conflict):
    """Another process drives this run."""

    def __init__(self, run_id: str) -> None:
        super().__init__(
            f"Another process is driving `{run_id}`. Watch it with `doggedly logs {run_id} --follow`, "
            f"or stop it with `doggedly cancel {run_id}`."
        )


class StateError(DoggedlyError):
    """A value in a graph's state cannot be stored, or does not come back as it was."""


class Broken(DoggedlyError):
    """The environment broke. The run is `interrupted`, and resumes once a person has mended it."""


class Failed(Exception):
    """A node raises this to end the run as `failed`. The message is the run's reason."""


class UnusableReply(Failed):
    """The model refused, or gave nothing that fits after being asked again. A node may catch it."""


class WindowOverflow(UnusableReply):
    """The prompt does not fit the model's window. A node may catch it and send less."""


class ProviderError(Exception):
    """One failed request to a model, classified by what the gateway should do about it."""

    def __init__(
        self,
        action: Literal["retry", "wait_for_quota", "shrink", "stop"],
        message: str,
        *,
        retry_after: float | None = None,
        busy: bool = False,
        billed: bool = False,
    ) -> None:
        """`busy`: the provider is overloaded or limits our rate. `billed`: it may charge for this request."""
        super().__init__(message)
        self.action = action
        self.retry_after = retry_after
        self.busy = busy
        self.billed = billed


class ToolError(Exception):
    """A tool call that went wrong in a way the model can mend. The message goes back to it."""


class EffectNotStarted(Broken):
    """An effect could not even be asked for. `once` forgets it, so the resumed run performs it."""


class OutcomeUnknown(Exception):
    """An effect was asked for and no result came. `once` leaves it half done, so a person is asked."""


class ToolUnanswered(OutcomeUnknown, ToolError):
    """A tool gave no result. If it has no effects, this is only an error that the model is told of."""


class ToolServerLost(OutcomeUnknown, Broken):
    """A tool's server went away during a call. If the tool has no effects, this only interrupts the run."""


def missing_extra(extra: str, needed_for: str) -> DoggedlyError:
    return DoggedlyError(
        f"{needed_for} needs the `{extra}` extra. In doggedly's checkout, run: pip install '.[{extra}]'"
    )
