"""Chance is scripted here: a real flaky test would make this one flaky."""

from types import SimpleNamespace

import pytest

from doggedly.loops.fix.trial import Bench
from doggedly.proof import reports
from tests.support.reports import report


def bench(*reports):
    waiting = [report(each) for each in reports]

    async def run(*_, **__):
        return waiting.pop(0)

    async def ignore(*_, **__):
        return ""

    services = SimpleNamespace(tests=SimpleNamespace(run=run), records=SimpleNamespace(put=ignore))
    context = SimpleNamespace(services=services, emit=ignore)
    return Bench(context=context, repository=None, suite={}, name="task"), waiting


@pytest.mark.parametrize(
    ("runs", "blocking", "flaky"),
    [
        (["+old +new"], [], []),
        (["-old +new", "-old", "+old", "+old +new"], [], ["old"]),
        (["-old +new", "-old", "-old", "-old"], ["old"], []),
        (["-old +new", "+old", *["-old +new"] * 3], ["old"], []),  # passes only apart from the others
        (["+new", "+old"], ["old"], []),
        (["+new", "+other"], [], ["old"]),  # its id differs on every run
    ],
)
async def test_a_flaky_test_does_not_block(runs, blocking, flaky):
    scripted, unused = bench(*runs)
    found = await scripted.gate("base", report("+old"), reports.no_target() | {"red": ["new"]}, "commit")
    assert (list(found.failures), found.evidence["flaky"], unused) == (blocking, flaky, [])


async def test_a_flaky_test_does_not_prove():
    target = reports.no_target() | {"red": ["new", "steady"]}
    scripted, _ = bench("-new -steady", "+new -steady")
    assert await scripted.unsteady("tests", target) == ["new"]
    scripted, _ = bench("-new +steady", "+new", "+new +steady")
    found = await scripted.gate("base", report(""), target, "commit")
    assert (found.failures, found.evidence["red_to_green"]) == ({}, ["steady"])
