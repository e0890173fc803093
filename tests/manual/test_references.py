"""What the manual's sentences and tables name must exist, and what exists must be named."""

import re
import shlex

import click
import pytest

from doggedly.base.settings import Settings
from doggedly.cli.main import cli
from doggedly.coding.editing.whole_format import parse
from tests.manual import parsing
from tests.manual.pages import PAGES, ROOT, anchors, blocks, code_spans, links

TEXTS = {page: page.read_text("utf-8") for page in PAGES}
COMMANDS = {name: cli.get_command(None, name) for name in cli.list_commands(None)}
OPTIONS = [each for command in COMMANDS.values() for each in command.params if isinstance(each, click.Option)]
FLAGS = {flag for option in OPTIONS for flag in option.opts}
# Those of test runners, and of LangGraph's server.
OTHERS_FLAGS = {"--bail", "--allow-blocking"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


@each_page
def test_links_lead_somewhere(page):
    def leads(link):
        path, _, anchor = link.partition("#")
        target = (page.parent / path).resolve() if path else page
        return target.exists() and (not anchor or anchor in anchors(target.read_text("utf-8")))

    assert [link for link in links(TEXTS[page]) if "://" not in link and not leads(link)] == []


def test_the_readme_leads_to_every_page():
    assert {ROOT / link.partition("#")[0] for link in links(TEXTS[PAGES[0]])} >= set(PAGES[1:])


@each_page
def test_commands_in_sentences_parse(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    checks = {"python": parsing.script, "pip": parsing.pip}
    for span in code_spans(TEXTS[page]):
        if re.match(r"doggedly [a-z-]", span):
            parsing.doggedly(shlex.split(span)[1:], whole=False)
        elif found := re.match(r"(?:\w+=\S+ )*(python(?= (?:-m )?(?:benchmarks|tests|docs))|pip) (.+)", span):
            checks[found[1]](shlex.split(found[2].partition(" > ")[0]))


@each_page
def test_flags_and_paths_in_sentences_exist(page):
    scripts = "".join(file.read_text() for file in ROOT.glob("benchmarks/**/*.py"))
    known = FLAGS | OTHERS_FLAGS | set(re.findall(r'"(--[\w-]+)"', scripts))
    spans = code_spans(TEXTS[page])
    flags = [span for span in spans if span.startswith(("--", *(f"{name} --" for name in COMMANDS)))]
    assert set(re.findall(r"(?<!\S)--[\w-]*\w(?![\w-]*…)", " ".join(flags))) - known == set()
    places = (
        "src/doggedly|tests/(?!test_[ac])|benchmarks|examples|docs",  # tests/test_a.py is a user's
        "|".join(folder.name for folder in (ROOT / "src/doggedly").iterdir() if folder.is_dir()),
    )
    for folder, start in zip((ROOT, ROOT / "src/doggedly"), places, strict=True):
        paths = [span for span in spans if re.fullmatch(rf"(?=.*/)(?:{start})(?:\b[\w./-]*)", span)]
        assert [path for path in paths if not (folder / path).exists()] == []


def test_every_command_flag_and_setting_is_in_the_manual():
    manual = "\n".join(TEXTS.values())
    words = set(re.findall(r"--[\w-]+", manual))
    assert sorted({option.opts[0] for option in OPTIONS if not words & set(option.opts)}) == []
    assert [name for name in COMMANDS if not re.search(rf"(doggedly |`){name}\b", manual)] == []
    assert Settings.model_fields.keys() - set(code_spans(TEXTS[ROOT / "docs/settings.md"])) == set()


def test_the_whole_format_is_as_shown():
    (shown,) = (
        block.text for block in blocks(TEXTS[ROOT / "docs/repositories.md"]) if "DELETE" in block.text
    )
    (written,), deleted = parse(shown)
    assert (written.path, deleted) == ("src/shop/price.py", ["src/shop/old.py"])
