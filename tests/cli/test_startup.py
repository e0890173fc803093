"""The command's own process imports the model SDKs differently from every test that runs in this one."""

import subprocess
import sys

import pytest

from tests.support.repos import write_files
from tests.support.servers import Fail, ModelServer, calls

PARTS = {"sdk/one.py": "A = 1", "sdk/two.py": "B = 2", "sdk/same.py": "same = 3"}


def after_deferring(folder, init, code):
    write_files(folder, PARTS | {"sdk/__init__.py": init})
    script = f"import sys, doggedly.cli.startup as s; s.defer_exports(['sdk.']); import sdk; {code}"
    done = subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_a_module_is_imported_when_its_name_is_asked_for(tmp_path):
    init = '"""Doc."""\nfrom .one import A as FIRST\nfrom sdk.two import B\n__version__ = "7"'
    code = (
        "print(sdk.FIRST, 'sdk.two' in sys.modules, sdk.two.B, hasattr(sdk, 'A'), sdk.__version__, "
        "sdk.__doc__); from sdk import *; print(B, 'B' in dir(sdk))"
    )
    assert after_deferring(tmp_path, init, code) == "1 False 2 False 7 Doc.\n2 True"


@pytest.mark.parametrize(
    "more",
    ["C = B + 1", "from .one import *", "from . import one", "from .same import same", "__all__ = list('B')"],
)
def test_a_package_that_does_more_than_export_is_left_alone(tmp_path, more):
    assert (
        after_deferring(tmp_path, f"from .two import B\n{more}", "print('sdk.two' in sys.modules)") == "True"
    )


@pytest.mark.parametrize(
    ("model", "refusals"),
    [
        ("openai:any", []),
        ("openai:gpt-6.2-sol", [Fail(400, "Use /v1/responses for this model.")]),
        ("anthropic:claude-sonnet-5-5", []),
        ("deepseek:deepseek-v4-pro", []),
    ],
)
def test_each_client_calls_a_tool_and_reports_an_error(model, refusals):
    script = [*refusals, calls(("dedent", {"text": "  hello"})), Fail(401, "Incorrect API key")]
    with ModelServer(script) as server:
        words = ["ask", "Hi", "--tool", "tests.cli.test_startup:dedent", "--model", model]
        command = [sys.executable, "-m", "doggedly", *words, "--base-url", server.url]
        done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 4, done.stderr
    assert "did not accept the API key" in done.stderr
    assert server.requests[-1].last == "hello"


def dedent(text: str) -> str:
    """Remove the indentation."""
    return text.strip()
