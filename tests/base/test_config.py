import pytest

from doggedly import DoggedlyError
from doggedly.base import config, home
from doggedly.coding.build.agent import AGENT as BUILD


@pytest.fixture
def repo(tmp_path):
    (tmp_path / ".git").mkdir()
    return tmp_path


def test_a_flag_beats_a_variable_beats_the_repository_beats_the_user(repo, monkeypatch):
    home.user_file().write_text('model = "openai:user"\nattempts = 1\njobs = 1\nmax_calls = 9\nretries = 1')
    (repo / "doggedly.toml").write_text('model = "openai:repo"\nattempts = 2\njobs = 2\nmax_calls = 2')
    monkeypatch.setenv("DOGGEDLY_JOBS", "3")
    monkeypatch.setenv("DOGGEDLY_MAX_CALLS", "3")
    found = config.resolve(BUILD.configurable, {"max_calls": 4}, repo / "sub")
    assert (found.settings.retries, found.settings.model, found.settings.max_calls) == (1, "openai:repo", 4)
    assert (found.options["attempts"], found.options["jobs"], found.notices) == (2, "3", [])


@pytest.mark.parametrize(
    "line",
    [
        'base_url = "http://127.0.0.1:1"',
        'model = "anthropic:other"',
        'role_models = {coder = "replay:evil.json"}',
        'sandbox = "none"',
        'image = "evil"',
        'setup = "curl"',
        'readable = ["/"]',
        'remote = "/elsewhere"',
        "max_calls = 1000000",
        "send_key = true",
        "trace = true",
        "yes = true",
    ],
)
def test_a_repository_cannot_choose(repo, line):
    (repo / "doggedly.toml").write_text(line)
    given = {"model": "ollama:mine"}
    found, plain = (
        config.resolve(BUILD.configurable, given, repo),
        config.resolve(BUILD.configurable, given, None),
    )
    assert (found.settings, found.options) == (plain.settings, plain.options)
    assert line.split()[0] in found.notices[0]


def test_without_a_sandbox_a_repository_cannot_name_a_command(repo):
    (repo / "doggedly.toml").write_text('test = "make test"')
    assert config.resolve(BUILD.configurable, {}, repo).options["test"] == "make test"
    assert "test" not in config.resolve(BUILD.configurable, {"sandbox": "none"}, repo).options


@pytest.mark.parametrize(
    ("text", "words"),
    [("modle = 'x'", "Did you mean `model`"), ("max_calls = -1", "max_calls"), ("= =", "must be TOML")],
)
def test_a_mistake_names_the_file_and_the_fix(text, words):
    home.user_file().write_text(text)
    with pytest.raises(DoggedlyError, match=words) as caught:
        config.resolve((), {}, None)
    assert "config.toml" in str(caught.value)


def test_leave_to_send_a_key_does_not_pass_to_a_new_endpoint():
    stored = {"base_url": "http://127.0.0.1:1", "send_key": True}
    assert config.replace(stored, {"max_calls": 1}).send_key
    assert not config.replace(stored, {"base_url": "http://127.0.0.1:2"}).send_key
