"""docs/integrations.md shows the files that the other tests here run."""

import yaml

from tests.manual.pages import ROOT, blocks, code_spans

PAGE = (ROOT / "docs/integrations.md").read_text("utf-8")


def test_the_page_shows_the_examples_as_they_are():
    files = ("github-workflow.yml", "claude-settings.json")
    examples = [(ROOT / "examples/hooks" / name).read_text() for name in files]
    assert [block.text for block in blocks(PAGE)] == examples


def test_every_input_and_output_of_the_action_is_on_the_page():
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    assert {*action["inputs"], *action["outputs"]} <= set(code_spans(PAGE))
