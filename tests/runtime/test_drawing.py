import pytest

from docs.diagrams import PAGES, redrawn


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_diagrams_in_the_docs_are_current(page):
    text = page.read_text(encoding="utf-8")
    assert text == redrawn(text), "Run: python docs/diagrams.py"


@pytest.mark.parametrize(
    ("name", "edge"),
    [("build", "work --> merge"), ("fix", "write --> check"), ("act", "think -.-> use_tools")],
)
def test_a_stale_diagram_is_replaced(name, edge):
    drawn = redrawn(f"Before\n<!-- graph: {name} -->\nstale\n<!-- /graph -->\nAfter\n")
    assert (edge in drawn, "stale" in drawn, drawn.endswith("-->\nAfter\n")) == (True, False, True)
