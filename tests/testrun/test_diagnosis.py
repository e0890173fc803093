import pytest

from doggedly.sandbox.environment import SERVICE_FAILED
from doggedly.testrun.diagnosis import cannot_run, partly_blocked


def report(*failures, passed=0, **rest):
    results = {f"red{n}": {"status": "failed", "file": "", "message": why} for n, why in enumerate(failures)}
    results |= {f"green{n}": {"status": "passed", "file": ""} for n in range(passed)}
    return {"named": True, "results": results, "exit_code": 1, "output": "", "problem": None} | rest


@pytest.mark.parametrize(
    ("failure", "advice"),
    [
        ("ModuleNotFoundError: No module named 'pytz'", "`pytz` cannot be imported"),
        ("Error: Cannot find package '@scope/left-pad' imported from a.js", "`@scope/left-pad` cannot"),
        ('connection to server at "localhost", port 5432 failed: Connection refused', "--service"),
        ("Error: connect ECONNREFUSED 127.0.0.1:6379", "--service"),
        ("socket.gaierror: [Errno -3] Temporary failure in name resolution", "no network"),
        ("KeyError: 'DATABASE_URL'", "--env DATABASE_URL"),
        ("a.go:3:8: module lookup disabled by GOPROXY=off", "--setup"),
        ("ENOENT: no such file or directory, mkdir '/me/pnpm/.tools/pnpm/10.33.0_tmp_6'", "pnpm 10.33.0,"),
        ("ENOENT: no such file or directory, mkdir '/var/log/shop'", "write outside"),
        ("Could not find gem 'idn-ruby' in locally installed gems. (Bundler::GemNotFound)", "--env NAME"),
        ("fatal: No names found, cannot describe anything.", "git fetch --tags"),
        ("FileNotFoundError: [Errno 2] No such file or directory: '/srv/data/a.csv'", "/srv/data/a.csv is"),
        ("ImportError: libpq.so.5: cannot open shared object file", "libpq.so.5 is not"),
        ("OSError: [Errno 30] Read-only file system: '/var/log/a'", "--sandbox none"),
    ],
)
def test_the_cause_and_the_flag_are_named_when_nothing_passes(failure, advice):
    message = cannot_run(report(failure, failure))
    assert advice in message
    assert message.endswith(failure)
    assert cannot_run(report(failure, passed=1)) is None
    assert cannot_run(report(failure, "assert 1 == 2")) is None


@pytest.mark.parametrize(
    "red",
    [
        report(),
        report("assert 1 == 2"),
        report("KeyError: 'user_name'"),
        report("Cannot find module './slug.js'"),
        report("No module named 'shop.rates'"),
        report(named=False, output="2 checks failed"),
        report(named=False, exit_code=0, output="Connection refused, as expected"),
    ],
)
def test_a_suite_that_is_red_or_empty_can_run(red):
    assert cannot_run(red, goal="Add exchange rates") is None


def test_a_run_that_cannot_be_believed_has_its_problem_and_its_output():
    message = cannot_run(report(problem="pytest wrote no report.", output="\x1b[31mBoom"))
    assert message.startswith("The tests cannot run. pytest wrote no report. Mend")
    assert message.endswith("\nBoom")
    assert "--service" in cannot_run(report(problem="No report.", output="conftest.py: Connection refused"))


def test_a_suite_that_runs_in_part_gets_the_commonest_advice():
    some = report("ECONNREFUSED", "Connection refused", "EAI_AGAIN", "assert 1 == 2", passed=1)
    assert partly_blocked(some).startswith("2 tests cannot pass here")
    assert partly_blocked(some).endswith("--service COMMAND.")
    assert partly_blocked(report("assert 1 == 2", passed=1)) is None


def test_a_command_with_only_an_exit_code_is_read_too():
    assert "--service" in cannot_run(report(named=False, output="psql: Connection refused"))
    assert "Correct --service" in cannot_run(report(named=False, exit_code=SERVICE_FAILED))
