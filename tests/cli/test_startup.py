"""Each client in a new process, where nothing else has imported its libraries."""

import subprocess
import sys

import pytest

from tests.support.servers import Fail, ModelServer, calls


@pytest.mark.slow_cases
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
