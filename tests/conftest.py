import os

import pytest
from hypothesis import settings

from doggedly.documents import embedder
from doggedly.documents.document import NoEmbeddings
from doggedly.models.names import PROVIDERS

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

_OUTSIDE = (
    *(name for each in PROVIDERS.values() for name in (*each.key_variables, *each.url_variables)),
    "DOGGEDLY_",
    "ANTHROPIC_",
    "OPENAI_",
    "DEEPSEEK_",
    *("GEMINI_", "GOOGLE_", "OPENROUTER_", "MISTRAL_", "GROQ_", "AZURE_", "AWS_"),
    "OLLAMA_",
    "LANGSMITH_",
    "LANGCHAIN_",
    "TEMPORAL_",
    "PG",
)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """An empty home, and no way to a live model or the developer's own settings."""
    for name in [name for name in os.environ if name.startswith(_OUTSIDE)]:
        monkeypatch.delenv(name)
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("DOGGEDLY_HOME", str(folder))
    monkeypatch.setenv("DOGGEDLY_CONFIG", str(folder / "config.toml"))
    monkeypatch.setenv("OLLAMA_HOST", "")
    # With no credentials, the clouds' clients would look in the developer's home and ask a metadata server.
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "GOOGLE_APPLICATION_CREDENTIALS"):
        monkeypatch.setenv(name, str(folder / "no-credentials"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("DOGGEDLY_EMBEDDING_MODEL", "none")
    # Whatever pytest plugins this machine has would add seconds to each run of a sample suite.
    monkeypatch.setenv("DOGGEDLY_VARIABLES", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1")
    return folder


@pytest.fixture
def embeddings(home, monkeypatch):
    """Turns on the real embedding model, which the first such test on a machine downloads."""
    monkeypatch.delenv("DOGGEDLY_EMBEDDING_MODEL")
    try:
        embedder.load()
    except NoEmbeddings as error:
        pytest.skip(str(error))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    seen = set()
    for item in (item for item in items if item.get_closest_marker("slow_cases")):
        if item.function in seen:
            item.add_marker("slow")
        seen.add(item.function)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped here: {report.longrepr}"
    return report
