"""Workflows for the tests of the project's own checks."""

import pytest
import yaml

from tests.support.sandbox import sandbox_name

CI = ".github/workflows/ci.yml"


def workflow(*steps, on="push", **job):
    """One job. A step is its script, or its whole table."""
    steps = [{"run": step} if isinstance(step, str) else step for step in steps]
    return {CI: yaml.safe_dump({"on": on, "jobs": {"lint": {"steps": steps, **job}}})}


def confined():
    """The sandbox's name. Without one, no command from a repository is run."""
    return sandbox_name() if sandbox_name() != "none" else pytest.skip("needs a sandbox")
