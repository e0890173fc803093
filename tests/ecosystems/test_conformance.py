"""What every ecosystem that reads source must do, on its project in `projects.py`."""

import fnmatch

import pytest

import doggedly
from doggedly.ecosystems import ECOSYSTEMS, language_of
from doggedly.ecosystems.common.provision import Provision
from doggedly.git.changes import FileChange
from doggedly.judge import paths, protection
from doggedly.testrun import detection, scripts
from doggedly.testrun.lint import check, finder
from tests.ecosystems.projects import PROJECTS
from tests.support.needs import need
from tests.support.repos import commit_files, make_repo
from tests.support.sandbox import sandbox_name


@pytest.fixture(params=[each for each in ECOSYSTEMS if each.languages], ids=lambda each: each.name)
def ecosystem(request):
    return request.param


@pytest.fixture
def project(ecosystem):
    assert ecosystem.name in PROJECTS, f"Add a project for {ecosystem.name} to tests/ecosystems/projects.py."
    return PROJECTS[ecosystem.name]


def fix(project):
    return {
        project.source: project.files[project.source].replace("> 50", ">= 50"),
        project.tests: project.files[project.tests].removesuffix(project.closing)
        + project.new_test
        + project.closing,
    }


def change(project, path, new):
    return FileChange(path=path, old=project.files[path].encode(), new=new.encode())


class InMemory:
    """Stands in for a repository with one commit."""

    def __init__(self, files):
        self.files = files

    async def read(self, commit, names):
        return {name: self.files[name].encode() for name in names if name in self.files}


def test_no_name_suffix_or_runner_is_another_ecosystems(ecosystem):
    def names(each):
        return {each.name, *each.languages, *(f"the runner {runner.name}" for runner in each.runners)}

    assert [
        name for each in ECOSYSTEMS if each is not ecosystem for name in names(each) & names(ecosystem)
    ] == []


async def test_the_suite_is_detected(ecosystem, project):
    repository = InMemory(project.files)
    provision = Provision(checkout=None, origin=None, tracked=project.files, on_host=False)
    await detection.read_texts(repository, "base", provision)
    assert detection.default_command(provision) == project.command
    runner = detection.recognise((await scripts.follow(repository, "base", project.command)).text)
    assert runner.name == project.runner and runner in ecosystem.runners


def test_the_project_is_found_in_a_folder(project):
    assert detection.project_folder([f"api/{name}" for name in project.files], "api/deeper") == "api"


def test_test_files_are_told_from_code(project):
    assert [name for name in project.files if paths.has_test_name(name)] == [project.tests]
    changes = [change(project, *each) for each in fix(project).items()]
    assert [each.path for each in protection.coder_violations(changes, frozen=())] == [project.tests]
    assert [each.path for each in protection.tester_violations(changes)] == [project.source]


def test_test_settings_are_told_from_other_changes(ecosystem, project):
    def finding(path, prefix):
        return protection.settings_finding(
            change(project, path, prefix + project.files[path]), project.command
        )

    assert finding(project.manifest, project.settings).kind == "test_settings"
    whole = [name for pattern in ecosystem.settings_files for name in fnmatch.filter(project.files, pattern)]
    assert {name for name in project.files if finding(name, "\n")} == set(whole)


def test_functions_and_tests_are_found(ecosystem, project):
    language, new = language_of(project.source), fix(project)
    assert language in ecosystem.languages.values()
    (function,) = language.functions(new[project.source])
    changed = language.changed_lines(project.files[project.source], new[project.source])
    lines = new[project.source].split("\n")
    assert not [number for number in function.body if lines[number - 1].strip() in ("}", "end")]
    assert function.name == "fee" and len(changed) == 1 and changed < function.body
    assert [test.name.lower()[-5:] for test in language.tests(new[project.tests])] == ["small", "fifty"]
    assert language.tests(new[project.source]) == []


def test_mutants_parse_and_differ(project):
    language, source = language_of(project.source), project.files[project.source]
    wrong = [mutant.applied(source) for mutant in language.mutants(source, range(1, 100))]
    assert {"value", "condition", "operator"} <= {
        each.kind for each in language.mutants(source, range(1, 100))
    }
    assert all(language.parses(each) and language.changed_lines(source, each) for each in wrong)


def test_linters_are_found(project):
    found = finder.in_project(check.Project(project.files, dict(project.files))).checks
    assert [each.name for each in found] == project.linters
    assert all(project.source.endswith(tuple(each.tool.suffixes)) for each in found)


def test_a_tested_fix_is_really_proven(project, tmp_path):
    need(project.program)
    repo = make_repo(tmp_path / "repo", project.files)
    commit_files(repo, fix(project))
    verdict = doggedly.verify(repo, "HEAD~1", sandbox=sandbox_name(), mutants=2, lint=False)
    output = verdict.to_json()
    assert (verdict.proof, output["not_checked"], output["flags"]) == ("proven", [], []), verdict.findings
    assert (output["suite"]["runner"], output["suite"]["after"]) == (project.runner, "2 passed")
    assert [test.lower()[-5:] for test in output["red_to_green"]] == ["fifty"]
    assert verdict.coverage["run"] == verdict.coverage["changed"] > 0
    assert verdict.mutants["caught"] == verdict.mutants["tried"] > 0
