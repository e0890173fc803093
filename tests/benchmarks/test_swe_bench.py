import json
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.swe_bench import finished, read_instances
from doggedly import DoggedlyError
from tests.support.repos import git, make_repo, write_files
from tests.support.sandbox import sandbox_name
from tests.support.servers import Fail, ModelServer
from tests.support.squad import CALC, code, served, task

ROW = {
    "instance_id": "a__calc-1",
    "repo": "a/calc",
    "base_commit": "0" * 40,
    "problem_statement": "Café\u2028!",
}
LINE = json.dumps(ROW, ensure_ascii=False)


@pytest.mark.slow
def test_an_outage_is_resumed_and_the_patch_applies_to_the_base_commit(tmp_path):
    clone = make_repo(tmp_path / "clones/a__calc", CALC)
    base = git(clone, "rev-parse", "HEAD")
    write_files(clone, {"SECRET_answer.py": "SECRET = 1\n"})
    git(clone, "add", "--all")
    git(clone, "commit", "--message", "SECRET fix")
    hidden = dict.fromkeys(("patch", "test_patch", "FAIL_TO_PASS", "hints_text"), "SECRET")
    row = ROW | hidden | {"base_commit": base, "problem_statement": "-x is no flag. Add twice(x)."}
    (tmp_path / "instances.json").write_text(json.dumps([row]))
    out, squad, down = tmp_path / "predictions.jsonl", served(task("twice")), [True]

    def script(seen):
        return Fail(401) if down and "You are the coder" in seen.system else squad(seen)

    with ModelServer(script) as server:
        command = [sys.executable, "-m", "benchmarks.swe_bench", tmp_path / "instances.json", "--out", out]
        command += ["--clones", tmp_path / "clones", "--model", "openai:any", "--base-url", server.url]
        command += ["--sandbox", sandbox_name(), "--check", "test {repo} = a/calc"]

        def predict():
            return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)

        stopped = predict()
        assert (stopped.returncode, out.read_text()) == (1, ""), stopped.stderr
        down.clear()
        assert [predict().returncode, predict().returncode] == [0, 0]

    assert sum("You are the planner" in seen.system for seen in server.requests) == 1
    assert not any("SECRET" in seen.text for seen in server.requests)
    (checkout,) = tmp_path.glob("predictions.work/*/*/repo")
    assert "SECRET" not in git(checkout, "log", "--all")
    prediction = json.loads(out.read_text())
    write_files(tmp_path, {"patch": prediction.pop("model_patch")})
    assert prediction == {"instance_id": "a__calc-1", "model_name_or_path": "doggedly__openai-any"}
    git(clone, "checkout", base)
    git(clone, "apply", str(tmp_path / "patch"))
    assert (clone / "twice.py").read_text() == code("twice")["twice.py"]


@pytest.mark.parametrize(
    "data", [f"{LINE}\r\n\r\n".encode("utf-8-sig"), json.dumps([ROW], indent=2).encode("utf-16")]
)
def test_instances_are_read_however_they_were_saved(tmp_path, data):
    write_files(tmp_path, {"file": data})
    assert read_instances(tmp_path / "file")["a__calc-1"].problem_statement == ROW["problem_statement"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[]", "no instances"),
        (f"{LINE}\n{{oops", "line 2"),
        ('["a__calc-1"]', "not an object"),
        ('{"instance_id": "a"}', "`repo` is missing"),
        (json.dumps(ROW | {"instance_id": "../a"}), "`instance_id`"),
        (json.dumps([ROW, ROW | {"repo": "b/calc"}]), "instance 2: another instance"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, text, complaint):
    write_files(tmp_path, {"file": text})
    with pytest.raises(DoggedlyError, match=complaint):
        read_instances(tmp_path / "file")


def test_a_torn_prediction_is_dropped_and_another_models_are_refused(tmp_path):
    whole = json.dumps({"instance_id": "a", "model_name_or_path": "mine", "model_patch": ""}) + "\n"
    out = tmp_path / "out.jsonl"
    out.write_text(whole + whole[:30])
    assert (finished(out, "mine"), out.read_text()) == ({"a"}, whole)
    with pytest.raises(DoggedlyError, match="by mine"):
        finished(out, "other")
