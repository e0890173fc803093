import json
import os
import subprocess
import sys

import pytest

from doggedly.cli.driving import write_out
from doggedly.research.agent import AGENT
from doggedly.runtime.run import Run
from tests.support.long_plan import STEPS, LongPlan
from tests.support.research import BRIDGE, findings, plan, research, scripted, step, write_docs
from tests.support.servers import ModelServer

GREEK = "Η γέφυρα άνοιξε το 1932."


@pytest.mark.slow
def test_a_long_plan_with_faults_survives_three_kills():
    with LongPlan().serving() as scenario:
        run, finished, repeats = scenario.killed_at("long", [12, 25, 38])
    assert [each["status"] for each in run["output"]["steps"]] == ["succeeded"] * STEPS
    assert (len(run["output"]["claims"]), repeats) == (STEPS, 0)
    assert 10 <= finished[0] < finished[1] < finished[2]


@pytest.mark.slow
def test_greek_is_written_as_utf8_in_any_locale_by_the_command_that_finishes_the_run(tmp_path):
    (tmp_path / "notes.txt").write_text(GREEK, "utf-8")
    (tmp_path / "question").write_text("Πότε άνοιξε η γέφυρα;", "utf-8")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}

    def doggedly(line):
        command = [sys.executable, "-c", "from doggedly.cli.main import main; main()", *line.split()]
        return subprocess.run(
            command, cwd=tmp_path, env=ascii_only, input=b"", capture_output=True, check=False
        )

    script = [plan(step("s1", "γέφυρα")), findings(GREEK), {"answer": {"text": "1932", "claims": [1]}}]
    script.append({"judgements": [{"statement": 1, "supported": True}]})
    with ModelServer(script) as server:
        flags = f"--rounds 0 --approve-plan --id r --model ollama:any --base-url {server.url} --out new/r.md"
        assert doggedly(f"research @question --docs notes.txt {flags}").returncode == 3
        finished = doggedly("approve r")
    assert finished.returncode == 0
    assert GREEK in finished.stdout.decode()
    assert GREEK in (tmp_path / "new" / "r.md").read_text("utf-8")


async def test_the_suffix_chooses_the_format(tmp_path):
    run = await research(scripted(), docs=write_docs(tmp_path), planner="code")
    (tmp_path / "r.json").write_text("My notes.")
    for name in ("r.json", "r.HTML"):
        write_out(
            AGENT,
            Run(
                id="r",
                agent="research",
                status="succeeded",
                input={"out": tmp_path / name},
                output=run.output | {"answer": "\x1b[2J\u202e" + run.output["answer"]},
            ),
        )
    assert json.loads((tmp_path / "r.json").read_text("utf-8")) == run.output
    assert [path.read_text() for path in tmp_path.glob("*.bak")] == ["My notes."]
    assert f"{BRIDGE}</blockquote>" in (tmp_path / "r.HTML").read_text("utf-8")
