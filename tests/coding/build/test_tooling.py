"""The project's formatter, linter and package manager, all real."""

import sys
import zipfile
from importlib.metadata import version

import pytest

from doggedly.base.errors import ToolError
from doggedly.coding.fix.tooling import packages
from doggedly.testing import ScriptedModel
from tests.coding.build.test_squad import answer, begin
from tests.support.judging import quick_proof
from tests.support.linting import confined, workflow
from tests.support.needs import need
from tests.support.repos import git
from tests.support.squad import CALC, calc_repo, call, code, honest, prompts, squad_client, task, writes

RUFF = {"ruff.toml": '[lint]\nselect = ["F"]\n', "old.py": "import os\nx=1\n"}
HOOKS = "repos:\n- repo: somewhere\n  hooks:\n  - id: ruff\n  - id: ruff-format\n  - id: codespell\n"


async def test_new_code_is_formatted_and_only_new_findings_count(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{sys.prefix}/bin", prepend=":")
    need("ruff")
    edits = {"one.py": "import re\ndef one( x ):\n  return x*3\n", "old.py": "import os\nx=2\n"}
    script = honest(task("one")) | {
        "coder:one": [writes(edits), writes({"one.py": "def one( x ):\n  return x*3\n"})]
    }
    repo = calc_repo(tmp_path, **RUFF, **{".pre-commit-config.yaml": HOOKS})
    async with squad_client(model := ScriptedModel(script), yes=False) as client:
        run = await begin(client, repo)
        assert "ruff format" in run.approvals[0].detail and "ruff check" in run.approvals[0].detail
        assert "codespell" in run.approvals[0].detail
        run = await answer(client, run, approve=True)
    assert ("`re` imported" in prompts(model, "coder")[1], "`os`" in prompts(model, "coder")[1]) == (
        True,
        False,
    )
    shown = [git(repo, "show", f"{run.output['branch']}:{path}").strip() for path in edits]
    assert shown == [code("one")["one.py"].strip(), edits["old.py"].strip()]


@pytest.mark.slow
async def test_a_finding_that_would_fail_ci_goes_to_the_coder_until_it_is_mended(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{sys.prefix}/bin", prepend=":")
    confined()
    tries = [f"import {name}\n\n\n{code('one')['one.py']}" for name in ("re", "sys")]
    script = honest(task("one")) | {
        "coder:one": [*(writes({"one.py": t}) for t in tries), writes(code("one"))]
    }
    ci = workflow(f"pip install ruff=={version('ruff')}", "ruff check --select F .")
    async with squad_client(model := ScriptedModel(script)) as client:
        run = await begin(client, calc_repo(tmp_path, **ci))
    assert (run.status, run.output["tasks"][0]["attempts"]) == ("succeeded", 3)
    assert "`sys` imported" in prompts(model, "coder")[2]


def wheel(folder):
    folder.mkdir()
    with zipfile.ZipFile(folder / "thrice-1.0-py3-none-any.whl", "w") as archive:
        archive.writestr("thrice.py", "def thrice(x):\n    return 3 * x\n")
        archive.writestr(
            "thrice-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: thrice\nVersion: 1.0\n"
        )
        archive.writestr(
            "thrice-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        archive.writestr("thrice-1.0.dist-info/RECORD", "")
    return str(folder)


async def test_a_dependency_is_installed_beside_the_users_environment_once_approved(tmp_path):
    uses = writes({"one.py": "from thrice import thrice as one\n"})
    script = honest(task("one"))
    script["coder:one"] = [
        call("add_dependency", packages=["thrice"], reason="It triples."),
        uses,
        writes({"requirements.txt": "thrice\n"}),
    ]
    wheels = wheel(tmp_path / "wheels")
    variables = ["PIP_NO_INDEX=1", f"PIP_FIND_LINKS={wheels}", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1"]
    async with squad_client(model := ScriptedModel(script)) as client:
        run = await begin(client, calc_repo(tmp_path), readable=[wheels], variables=variables)
        assert (run.approvals[0].kind, "pip install thrice" in run.approvals[0].detail) == (
            "dependency",
            True,
        )
        run = await answer(client, run, approve=True)
    assert (run.reason, quick_proof(run.output), run.output["tasks"][0]["attempts"]) == (None, "proven", 2)
    assert "is not declared" in prompts(model, "coder")[2]
    with pytest.raises(ImportError):
        __import__("thrice")


@pytest.mark.parametrize(
    ("runner", "files", "command"),
    [
        ("pytest", ["uv.lock", "package.json"], "uv add --dev 'a>=1'"),
        ("pytest", [*CALC], "pip install 'a>=1'"),
        ("jest", ["package.json", "yarn.lock"], "yarn add --dev 'a>=1'"),
        ("cargo", ["Cargo.toml"], "cargo add --dev 'a>=1' && cargo fetch"),
    ],
)
def test_the_projects_own_package_manager_is_used(runner, files, command):
    assert packages.plan({"runner": runner, "environment": {}}, files, ["a>=1"], dev=True).command == command


@pytest.mark.parametrize("name", ["--index-url=x", "a; b", "../a", "git+https://host/a", "$(a)", ""])
def test_only_a_name_and_a_version_can_be_installed(name):
    with pytest.raises(ToolError, match="package names"):
        packages.plan({"runner": "pytest", "environment": {}}, [], [name], dev=False)
