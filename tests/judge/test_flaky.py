"""Chance is scripted here: a real flaky test would make this one flaky."""

from itertools import chain, repeat

import pytest

from doggedly.judge.regressions import flaky_tests
from tests.support.reports import report


class Runner:
    """Each script is a test's results in turn, and its last one goes on for ever."""

    def __init__(self, **scripts):
        self.results = {name: chain(script, repeat(script[-1])) for name, script in scripts.items()}

    async def rerun(self, commit, *_, **__):
        return report(next(self.results[commit]) + "old")

    async def run(self, commit, **_):
        return report(next(self.results[f"whole_{commit}"]) + "old")

    def say(self, _):
        pass


@pytest.mark.parametrize(
    ("scripts", "flaky"),
    [
        ({"head": "-", "base": "+"}, False),
        ({"head": "+++++++-+", "base": "+"}, False),  # steady before, and wrong at times now
        ({"head": "+-+", "base": "+" * 25 + "-"}, True),
        ({"head": "+", "whole_head": "+"}, True),
        ({"head": "+", "whole_head": "-", "whole_base": "+"}, False),  # fails only beside the others
        ({"head": "+", "whole_head": "-", "whole_base": "-"}, True),
        ({"head": "-", "base": "-"}, True),  # the world has changed since the baseline
    ],
)
async def test_a_failure_is_excused_only_if_it_never_recurs_or_the_base_has_it_too(scripts, flaky):
    found = await flaky_tests(Runner(**scripts), "base", "head", ["old"], report("-old"))
    assert found == ({"old"} if flaky else set())
