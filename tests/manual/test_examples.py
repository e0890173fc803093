"""Every example in the manual, taken from its page. docs/contributing.md gives the rules."""

import pytest

from tests.manual.pages import PAGES
from tests.manual.reader import follow


@pytest.mark.slow_cases
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_reader_can_follow_the_page(page, tmp_path):
    follow(page.read_text("utf-8"), tmp_path)


@pytest.mark.slow
def test_a_page_is_one_session(tmp_path):
    page = "```sh\ncd manuals; id=a\n```\nThen:\n```sh\ndoggedly ask 'Why  not?' --id $id > said.txt\n```\n"
    assert follow(page, tmp_path) == ["doggedly ask 'Why  not?' --id a"]
    assert (tmp_path / "home/shop/manuals/said.txt").read_text() == "Copper Pot: cook it well."


@pytest.mark.slow
@pytest.mark.parametrize(
    ("language", "example", "complaint"),
    [
        ("sh", "doggedly ask Why --max-step 3", "No such option"),
        ("sh", "doggedly ask Why --tool examples/shop/shop.py:gone", "has no `gone`"),
        ("sh", "doggedly build Go --sandbox container --picture x", "No such option"),
        ("sh", "doggedly ask Why --base-url http://models.invalid/v1", "stand-in"),
        ("sh", "unheard-of --help", "not found"),
        ("sh", "/bin/true", "not found"),
        ("sh", "pip install '.[nothing]'", "extras"),
        ("sh", "make nothing", "no such target"),
        ("sh", "python -m benchmarks.nothing", "There is no"),
        ("sh", "python -m benchmarks.growth --nothing", "2"),
        ("toml", "max_costs = 5", "Did you mean `max_cost`"),
        ("python", "import doggedly\ndoggedly.walk()", "no attribute"),
        ("python", "def test_it(tmp_path):\n    assert False, 'It ran.'", "It ran"),
        ("text", "doggedly ask Why", "`sh` block"),
        ("", "anything", "Nothing checks"),
    ],
)
def test_a_stale_or_unchecked_example_fails(language, example, complaint, tmp_path):
    with pytest.raises((Exception, SystemExit), match=complaint):
        follow(f"```{language}\n{example}\n```\n", tmp_path)
