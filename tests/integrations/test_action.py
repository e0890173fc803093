"""The GitHub Action: linted, and its scripts run as a runner runs them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from tests.support.needs import need
from tests.support.proving import PROVEN, REGRESSED, commit, shop
from tests.support.repos import git, make_repo
from tests.support.sandbox import sandbox_name

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = {step["id"]: step for step in ACTION["runs"]["steps"]}


def run_step(name, folder, context=None, **variables):
    """`folder` holds the job's `workspace`, and `temp`. `context` has the values of expressions."""
    values = {f"inputs.{key}": each["default"] for key, each in ACTION["inputs"].items()}
    values |= {"inputs.sandbox": sandbox_name()} | (context or {})

    def evaluate(expression):
        return next(filter(None, map(values.get, re.findall(r"[\w.-]+", expression))), "")

    script, summary, output = (folder / file for file in ("step.sh", "summary", "output"))
    for file, text in ((script, STEPS[name]["run"]), (summary, ""), (output, "")):
        file.write_text(text)
    github = {
        "GITHUB_ACTION_PATH": str(ROOT),
        "GITHUB_BASE_REF": "",
        "GITHUB_OUTPUT": str(output),
        "GITHUB_STEP_SUMMARY": str(summary),
        "RUNNER_TEMP": str(folder / "temp"),
    }
    own = {key: evaluate(expression) for key, expression in STEPS[name].get("env", {}).items()}
    done = subprocess.run(
        [need("bash"), "--noprofile", "--norc", "-eo", "pipefail", script],
        cwd=folder / "workspace",
        env=os.environ | github | own | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    outputs = dict(line.split("=", 1) for line in output.read_text().splitlines())
    return SimpleNamespace(
        code=done.returncode, log=done.stdout, summary=summary.read_text(), outputs=outputs
    )


@pytest.fixture
def job(tmp_path):
    """After the checkout and the install, for which this environment stands in."""
    git(tmp_path, "clone", "--quiet", str(shop(tmp_path / "origin")), "workspace")
    git(tmp_path / "workspace", "switch", "--quiet", "--detach")
    git(tmp_path / "workspace", "branch", "--quiet", "--delete", "main")
    (tmp_path / "temp/doggedly/bin").mkdir(parents=True)
    for name in ("doggedly", "python"):
        (tmp_path / "temp/doggedly/bin" / name).symlink_to(Path(sys.executable).with_name(name))
    return tmp_path


@pytest.fixture
def calls(job, stand_in):
    """The arguments of each `verify`, which is not really run."""
    recorded = stand_in("doggedly", '[ "$1" = verify ] && echo Receipt')
    (job / "temp/doggedly/bin/doggedly").unlink()
    (job / "temp/doggedly/bin/doggedly").symlink_to(shutil.which("doggedly"))
    return lambda: [call for call in recorded() if call[0] == "verify"]


def test_actionlint_accepts_the_example_and_the_steps(tmp_path):
    example = (ROOT / "examples/hooks/github-workflow.yml").read_text().replace("OWNER/doggedly@main", "./")
    # actionlint reads only an action's inputs and outputs, so its steps are also given to it as a job.
    inputs = {name: each | {"type": "string"} for name, each in ACTION["inputs"].items()}
    outputs = {name: each["value"] for name, each in ACTION["outputs"].items()}
    job = {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": ACTION["runs"]["steps"]}
    steps = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"steps": job}}
    files = {
        "action.yml": (ROOT / "action.yml").read_text(),
        ".github/workflows/example.yml": example,
        ".github/workflows/steps.yml": yaml.safe_dump(steps),
    }
    done = subprocess.run(
        [need("actionlint")], cwd=make_repo(tmp_path, files), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert [name for name, step in STEPS.items() if "${{" in step.get("run", "")] == []


@pytest.mark.slow
def test_a_pull_request_gets_its_receipt_and_output(job):
    workspace = job / "workspace"
    change = commit(workspace, PROVEN)
    commit(job / "origin", {"NEWS.md": "The base has moved on.\n"})
    git(
        workspace, "pull", "--quiet", "--no-rebase", "--no-edit", "origin", "main"
    )  # as GitHub's merge commit
    assert git(workspace, "rev-parse", "HEAD^") == change
    step = run_step(
        "verify",
        job,
        {"inputs.require-proof": "true"},
        GITHUB_BASE_REF="main",
        DOGGEDLY_MUTANTS="1",
        DOGGEDLY_COVERAGE="true",
    )
    assert (step.code, step.outputs["proof"]) == (0, "proven"), step.log
    assert "test_fee" in step.summary and "2 files" in step.summary
    assert Path(step.outputs["receipt"]).read_text() == step.summary


@pytest.mark.slow
def test_a_regression_fails_the_step_and_is_printed_as_mere_text(job):
    commit(job / "workspace", REGRESSED)
    step = run_step("verify", job, GITHUB_BASE_REF="main")
    assert (step.code, step.outputs["proof"], "test_plain" in step.summary) == (1, "none", True), step.log
    assert re.fullmatch(
        r"::stop-commands::(\w+)\n.*test_plain.*\n::\1::\n::error file=test_plain.py,line=4,[^\n]*\n",
        step.log,
        re.DOTALL,
    )


@pytest.mark.slow
def test_with_no_verdict_the_summary_says_why(job):
    step = run_step("verify", job, {"inputs.base": "no-such-branch"})
    assert (step.code, step.outputs["proof"], "no-such-branch" in step.summary) == (2, "", True)


def test_inputs_stay_text(job, calls):
    odd = "make 'a b' \"$(touch made)\" `touch made`; *"
    inputs = {"inputs.test": odd, "inputs.check": f"{odd}\r\n\r\n  ruff check .\n", "inputs.base": "-x"}
    assert run_step("verify", job, inputs).code == 0
    (call,) = calls()
    assert {"--base=-x", f"--test={odd}"} <= set(call)
    assert [word for word in call if word.startswith("--check")] == [f"--check={odd}", "--check=ruff check ."]
    assert not (job / "workspace/made").exists()


@pytest.mark.slow
def test_a_push_is_judged_against_the_commit_before_it_or_else_the_default_branch(job, calls):
    before = commit(job / "workspace", {"a": ""})
    commit(job / "workspace", PROVEN)
    for given in (before, "0" * 40, ""):
        run_step(
            "verify", job, {"github.event.before": given, "github.event.repository.default_branch": "main"}
        )
    bases = [word for call in calls() for word in call if word.startswith("--base")]
    assert bases == [f"--base={before}", *["--base=refs/remotes/origin/main"] * 2]


def test_bad_set_ups_are_refused_with_the_fix(job, calls):
    step = run_step("verify", job, {"inputs.require-proof": "yes"})
    assert (step.code, "true or false" in step.log) == (2, True)
    shutil.rmtree(job / "workspace")
    commit(job / "origin", PROVEN)
    git(job, "clone", "--quiet", "--depth=1", (job / "origin").as_uri(), "workspace")
    step = run_step("verify", job)
    assert (step.code, "fetch-depth: 0" in step.log, calls()) == (2, True, [])


def test_the_sandbox_step_changes_only_what_is_in_the_way(job, stand_in):
    sudo = stand_in("sudo")
    stand_in("sysctl", "echo 1")
    only_stand_ins = str(Path(shutil.which("sudo")).parent)
    assert run_step("sandbox", job, PATH=only_stand_ins).code == 0
    assert [call[-1] for call in sudo()][1:] == [
        "bubblewrap",
        "kernel.apparmor_restrict_unprivileged_userns=0",
    ]
    sudo = stand_in("sudo")
    stand_in("bwrap")
    stand_in("sysctl", "exit 255")  # a kernel with no such setting
    assert (run_step("sandbox", job, PATH=only_stand_ins).code, sudo()) == (0, [])
    assert run_step("sandbox", job, {"inputs.setup": "npm ci"}, PATH=only_stand_ins).code == 0
    assert sudo()[-1][-2:] == ["passt", "iproute2"]
