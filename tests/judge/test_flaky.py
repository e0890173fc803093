"""Chance is scripted here: a real flaky test would make this one flaky."""

from itertools import chain, repeat

import pytest

from doggedly.judge.checks import results
from doggedly.judge.flakiness import Side, confirmed_baseline, flaky_tests
from doggedly.judge.regressions import _failed_by_chance
from doggedly.judge.runs import Runs
from doggedly.judge.test_sources import TestVersions as Versions
from tests.support.reports import report


class Runner:
    """Each script is a test's results in turn, and its last one goes on for ever."""

    def __init__(self, **scripts):
        self.results = {name: chain(script, repeat(script[-1])) for name, script in scripts.items()}

    async def rerun(self, commit, *_, scope="tests", **__):
        return report(next(self.results[f"whole_{commit}" if scope == "suite" else commit]) + "old")

    def say(self, _):
        pass


@pytest.mark.parametrize(
    ("scripts", "flaky"),
    [
        ({"head": "-", "base": "+"}, False),
        ({"head": "+++++++-" * 4 + "+", "base": "+"}, False),  # steady before, and wrong at times now
        ({"head": "+++++++-+", "base": "+"}, True),  # too rare to be sure that the base never does it
        ({"head": "+-+", "base": "+" * 25 + "-"}, True),
        ({"head": "+", "whole_head": "+"}, True),
        ({"head": "+", "whole_head": "-", "whole_base": "+"}, False),  # fails only beside the others
        ({"head": "+", "whole_head": "-", "whole_base": "-"}, True),
        ({"head": "-", "base": "-", "whole_head": "-", "whole_base": "-"}, True),  # the world has changed
        ({"head": "-", "base": "-", "whole_head": "-", "whole_base": "+"}, False),  # it never passes alone
    ],
)
async def test_a_failure_is_excused_only_if_it_never_recurs_or_the_base_has_it_too(scripts, flaky):
    runner = Runner(**scripts)
    found = await flaky_tests(Side(runner, "base"), Side(runner, "head"), ["old"], report("-old"))
    assert found.flaky == ({"old"} if flaky else set())


@pytest.mark.parametrize(
    ("head", "effect", "rate"), [("+-" * 4, "fails", "4 of 8"), ("+-+-+", "unproven", "2 of 40")]
)
async def test_a_new_failure_that_comes_at_times_is_told_with_its_rate(head, effect, rate):
    runner, runs = Runner(head=head, base="+"), Runs()
    runs.add(await flaky_tests(Side(runner, "base"), Side(runner, "head"), ["old"], report("-old")))
    runs.failures = {} if runs.flaky else {"old": "boom"}
    (finding,) = (each for each in results(None, runs) if each.effect != "note")
    assert finding.effect == effect
    assert f"{rate} reruns on the new code, and in none of 80" in finding.message


@pytest.mark.parametrize(
    ("scripts", "status"),
    [
        ({"base": "-"}, "failed"),
        ({"base": "+", "whole_base": "-"}, "failed"),
        ({"base": "+", "whole_base": "+"}, "passed"),
    ],
)
async def test_an_old_failure_counts_only_if_it_is_seen_again(scripts, status):
    base = Side(Runner(**scripts), "base")
    before = await confirmed_baseline(base, report("-old"), report("-old"), Versions([]))
    assert before["results"]["old"]["status"] == status


@pytest.mark.parametrize(
    ("scripts", "by_chance"),
    [
        ({"head": "-"}, False),
        ({"head": "+", "whole_head": "+"}, True),
        ({"head": "+", "whole_head": "-", "whole_base": "+"}, False),
    ],
)
async def test_behaviour_has_changed_only_if_the_old_test_fails_again(scripts, by_chance):
    base, head = (Side(Runner(**scripts), commit) for commit in ("base", "head"))
    found = await _failed_by_chance(base, head, ["old"], report("-old"), report("+old"))
    assert found == ({"old"} if by_chance else set())
