import pytest

from doggedly.research import steps
from tests.support.research import write_docs
from tests.support.sites import Site


@pytest.fixture
def docs(tmp_path):
    return write_docs(tmp_path)


@pytest.fixture
def site(monkeypatch):
    """Also stands in for the search services."""
    monkeypatch.setattr(steps, "FIRST_WAIT", 0.001)
    with Site() as site:
        monkeypatch.setenv("SEARXNG_URL", site.url)
        monkeypatch.setenv("TAVILY_URL", site.url)
        yield site
