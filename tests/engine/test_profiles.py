import json

import pytest
from click.testing import CliRunner

from doggedly.cli.main import cli
from doggedly.core.ports.models import ModelInfo
from doggedly.core.settings import Settings
from doggedly.engine.profiles import profile_of


@pytest.mark.parametrize(
    ("role", "window", "has_tools", "settings", "expected"),
    [
        ("coder", 200_000, True, {}, "tools native"),
        ("coder", 8192, True, {}, "tools native"),
        ("coder", 8192, False, {}, "weak"),
        ("coder", 32_768, False, {}, ""),
        ("coder", 8192, True, {"edit_format": "whole"}, "weak"),
        ("coder", 8192, False, {"edit_format": "tools"}, "tools"),
        ("router", 8192, False, {"edit_format": "tools"}, "weak"),
        ("coder", 8192, False, {"profile": "strong"}, ""),
        ("coder", 200_000, True, {"profile": "weak"}, "native weak"),
        ("assistant", 200_000, True, {"profile": "weak"}, "tools native weak"),
        ("coder", 200_000, True, {"profile": "weak", "role_profiles": {"coder": "strong"}}, "tools native"),
    ],
)
def test_the_rule(role, window, has_tools, settings, expected):
    model = ModelInfo(name="m", window=window, max_output=100, tools=has_tools)
    found = profile_of(role, model, Settings(**settings))
    assert (found.tools, found.native_tools, found.weak) == tuple(
        word in expected for word in ("tools", "native", "weak")
    )


def test_the_flag_survives_an_export_and_a_replay(tmp_path, monkeypatch):
    def doggedly(*words):
        result = CliRunner().invoke(cli, words)
        assert result.exit_code == 0, result.output
        return result.stdout

    (replies := tmp_path / "replies.json").write_text('{"calls": [{"role": "assistant", "text": "Hello."}]}')
    monkeypatch.setenv("DOGGEDLY_MUTANTS", "2")
    flags = ["--model", f"replay:{replies}", "--profile", "weak", "--profile", "coder=strong"]
    doggedly("ask", "Hi", "--id", "first", *flags)
    monkeypatch.delenv("DOGGEDLY_MUTANTS")
    doggedly("export", "first", "--out", str(tmp_path / "first.json"))
    doggedly("replay", str(tmp_path / "first.json"), "--id", "second")
    kept = json.loads(doggedly("export", "second"))["settings"]
    assert (kept["profile"], kept["role_profiles"], kept["mutants"]) == ("weak", {"coder": "strong"}, 2)


@pytest.mark.parametrize(("value", "words"), [("codr=weak", "Did you mean `coder`"), ("tiny", "'weak'")])
def test_a_mistake_in_the_flag_is_named(value, words):
    result = CliRunner().invoke(cli, ["ask", "Hi", "--profile", value])
    assert (result.exit_code, words in result.output) == (2, True)
