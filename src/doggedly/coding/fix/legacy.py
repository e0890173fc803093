"""Runs that 0.1.0 started or exported. Their recorded replies must lead where they led then."""

import re

from doggedly.coding.fix.state import FixTask


def is_legacy(job: FixTask) -> bool:
    """Steps that call a model, and that came later, are off for such a task."""
    return job.get("version", 1) == 1


def disputes_a_test(reason: str, red: list[str]) -> bool:
    """That release's `give_up` had no argument for the tests."""
    return bool(re.search(r"\b(test|assert)", reason, re.IGNORECASE)) or any(test in reason for test in red)
