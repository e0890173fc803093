import json

import pytest
from click.testing import CliRunner

from doggedly.base.settings import Settings
from doggedly.cli.main import cli
from doggedly.models.model import ModelInfo
from doggedly.runtime.role_models import profile_of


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
        ("coder", 200_000, True, {"profile": "weak"}, "weak"),
        ("assistant", 200_000, True, {"profile": "weak"}, "weak"),
        ("coder", 200_000, True, {"profile": "weak", "role_profiles": {"coder": "strong"}}, "tools native"),
    ],
)
def test_the_rule(role, window, has_tools, settings, expected):
    model = ModelInfo(name="m", window=window, max_output=100, tools=has_tools)
    found = profile_of(role, model, Settings(**settings))
    assert (found.tools, found.native_tools, found.weak) == tuple(
        word in expected for word in ("tools", "native", "weak")
    )


@pytest.mark.parametrize(
    ("billions", "profile", "weak"), [(3.1, "auto", True), (4.0, "auto", False), (3.1, "strong", False)]
)
def test_a_tiny_model_is_weak_even_with_tools(billions, profile, weak):
    model = ModelInfo(name="m", window=32_768, max_output=100, tools=True, parameters=int(billions * 1e9))
    found = profile_of("coder", model, Settings(profile=profile))
    assert (found.weak, found.tools) == (weak, not weak)


def test_a_candidate_has_the_coders_settings_unless_it_has_its_own():
    settings = Settings(model="a", role_models={"coder": "b", "coder3": "c"}, role_efforts={"coder": "low"})
    assert [settings.model_for(role) for role in ("tester", "coder2", "coder3")] == ["a", "b", "c"]
    assert settings.effort_for("coder2") == "low"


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
