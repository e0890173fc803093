import pytest

REPORT = """<?xml version="1.0"?><testsuites><testsuite name="s" file="t.c">
<testcase classname="A" name="ok"/><testcase name="off"><skipped/></testcase>
<testcase classname="A" name="bad"><failure message="1 != 2">trace</failure></testcase>
</testsuite></testsuites>"""
STATUSES = {"A::ok": "passed", "s::off": "skipped", "A::bad": "failed"}


@pytest.mark.slow_cases
@pytest.mark.parametrize(
    ("command", "variables"),
    [
        ("cp old.xml {junit}", []),
        ('cp old.xml "$JUNIT_XML"', []),
        ('cp old.xml "$OUT"', ["OUT={junit}"]),
        ("mkdir {junit} && cp old.xml {junit}/a.xml", []),
        ("mkdir build && cp old.xml build/TEST-A.xml", []),
        ("cp old.xml new && cat new > old.xml", []),
    ],
)
async def test_ways_to_hand_over_a_report(project, command, variables):
    it = await project({"old.xml": REPORT}, command=command, variables=variables)
    assert await it.statuses() == STATUSES


async def test_a_file_that_does_not_load_stands_for_its_tests(project):
    files = {"run.sh": 'python -m pytest --junitxml="$1"', "test_new.py": "import missing\n"}
    report = await (await project(files, command="sh run.sh {junit}")).run()
    assert {test: each.get("unloaded") for test, each in report["results"].items()} == {"test_new": True}


async def test_a_committed_report_is_not_believed(project):
    report = await (await project({"old.xml": REPORT}, command="echo hello; exit 3")).run()
    assert report == {"named": False, "results": {}, "exit_code": 3, "output": "hello\n", "problem": None}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "problem"),
    [
        ("true {junit}", "wrote no report"),
        ("ln -s OUTSIDE {junit}", "wrote no report"),
        ("mkfifo {junit}", "wrote no report"),
        ("truncate -s 1G {junit}", "larger than 64 MB"),
        ("echo '<testsuite>' > {junit}", "not valid"),
        ("""echo '<!DOCTYPE a [<!ENTITY e "e">]><testsuite>&e;</testsuite>' > {junit}""", "not valid"),
        ("no-such-program", "Install the program"),
    ],
)
async def test_problems(project, tmp_path, command, problem):
    (tmp_path / "outside.xml").write_text(REPORT)
    it = await project({"a": ""}, command=command.replace("OUTSIDE", str(tmp_path / "outside.xml")))
    report = await it.run()
    assert problem in report["problem"]
    assert report["results"] == {}
