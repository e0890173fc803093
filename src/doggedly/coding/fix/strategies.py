"""How a task is gone about. This is the one place that asks whether a model is weak."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from doggedly.coding.fix.state import FixTask
from doggedly.runtime.context import Context

if TYPE_CHECKING:
    from doggedly.coding.fix.repair import Repair


@dataclass(frozen=True, kw_only=True)
class Approach:
    """What `build` and `solve` do differently for the models that they have."""

    sample: bool
    """Each attempt is a new try, and not a repair of the last. It needs more attempts, and no plan."""
    parallel: bool
    """A model without tools is small or local: it overlooks dependencies and serves one call at a time."""
    trust_tester: bool
    """False where tests that a person gave are better left to stand alone."""


async def choose(context: Context) -> Approach:
    coder, tester = [await context.services.gateway.info(role) for role in ("coder", "tester")]
    return Approach(sample=coder.weak, parallel=coder.tools, trust_tester=not tester.weak)


def strategy_for(job: FixTask) -> Repair:
    if job["sample"]:
        from doggedly.coding.fix.small_model.strategy import Sampling

        return Sampling()
    from doggedly.coding.fix.repair import Repair

    return Repair()
