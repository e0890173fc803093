import pytest

from benchmarks import repeated_calls as causes
from benchmarks.repeated_calls import Fault, History
from tests.support.workload import Call


def killed(at):
    return [Fault("kill", "old", at, {"run"})]


@pytest.mark.parametrize(
    ("faults", "outage", "second_worker", "unstored", "cause"),
    [
        (killed(11), (0, 1), "new", 1, causes.IN_FLIGHT),
        (killed(12.5), (0, 1), "new", 1, causes.JUST_ANSWERED),
        (killed(15), (11, 16), "new", 1, causes.DATABASE_AWAY),
        (killed(15), (0, 1), "new", 1, causes.SLOW),
        ([], (0, 1), "new", 1, causes.EVICTED),
        ([], (0, 1), "old", 1, causes.UNKNOWN),
        (killed(15), (0, 1), "new", 0, causes.UNKNOWN),  # the reply had been stored
    ],
)
def test_a_repeated_call_gets_its_cause(faults, outage, second_worker, unstored, cause):
    calls = [Call("run", "a", "old", 10, 12), Call("run", "a", second_worker, 30, 32)]
    calls.append(Call("run", "b", second_worker, 33, 35))
    history = History(faults=faults, outage=outage, starts={"run": [9, 29]}, unstored={"run": unstored})
    assert history.repeats(calls) == {cause: 1}


def test_a_request_that_leaves_late_after_a_freeze_is_not_taken_for_an_eviction():
    calls = [Call("run", "a", "new", 20, 22), Call("run", "a", "old", 33, 35)]
    frozen = Fault("freeze", "old", 10, {"run"}, woke=30)
    history = History(faults=[frozen], outage=(0, 1), starts={"run": [9, 19]}, unstored={"run": 1})
    assert history.repeats(calls) == {causes.SLOW: 1}
