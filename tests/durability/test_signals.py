"""Real processes, stopped in each way."""

import json
import random
import signal

import pytest

from tests.support.chaos import Chaos
from tests.support.forking import Command
from tests.support.processes import eventually
from tests.support.squad import task

TALLY = "tests.support.tally:graph"


async def held(tmp_path):
    """A command that is in the second of three steps."""
    marks, hold = tmp_path / "marks", tmp_path / "hold"
    hold.touch()
    request = json.dumps({"steps": 3, "marks": str(marks), "hold": str(hold)})
    command = Command("run", TALLY, "--input", request, "--id", "mine", "--json")
    await eventually(lambda: marks.exists() and "2" in marks.read_text())
    return command, marks, hold


@pytest.mark.slow_cases
@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 4), (signal.SIGHUP, 4)])
async def test_a_signal_stops_the_run_and_prints_the_way_on(tmp_path, number, code):
    command, marks, hold = await held(tmp_path)
    command.signal(number)
    assert (command.wait(), command.json["status"]) == (code, "interrupted")
    assert command.err.endswith("Carry on with: doggedly resume mine\n")
    hold.unlink()
    assert (Command("resume", "mine").wait(), marks.read_text().split()) == (0, [*"1223"])


@pytest.mark.slow
async def test_of_several_drivers_only_one_proceeds(tmp_path):
    command, marks, hold = await held(tmp_path)
    command.signal(signal.SIGKILL)
    command.wait()
    shown = Command("show", "mine", "--json")
    assert (shown.wait(), shown.json["status"]) == (0, "interrupted")

    rivals = [Command("resume", "mine") for _ in range(3)]
    await eventually(lambda: sum(rival.running for rival in rivals) == 1)
    hold.unlink()
    assert sorted(rival.wait() for rival in rivals) == [0, 2, 2]
    assert sum("Another process is driving" in rival.err for rival in rivals) == 2
    assert marks.read_text().split() == [*"1223"]


@pytest.mark.slow
def test_32_processes_share_a_new_home():
    commands = [Command("run", TALLY, "--input", '{"steps": 10}', "--json") for _ in range(32)]
    assert [command.wait() for command in commands] == [0] * 32, [command.err for command in commands]
    assert [command.json["output"]["done"] for command in commands] == [10] * 32


@pytest.mark.slow
@pytest.mark.parametrize(("names", "flags"), [(["one", "four"], []), (["one"], ["--candidates", "3"])])
def test_a_build_that_is_killed_again_and_again_ends_as_if_it_were_not(tmp_path, names, flags):
    chaos = Chaos(tmp_path, [task(name) for name in names], flags=flags)
    result = chaos.run(random.Random(1), 10)
    assert (result.trouble, result.tree, result.finished) == (None, chaos.calm.tree, chaos.calm.finished)
    assert (result.repeated, result.orphans, result.locks) == (0, [], [])
    assert len(result.kills) >= 5
