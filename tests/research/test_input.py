import pytest

from doggedly.base.errors import DoggedlyError
from doggedly.base.validation import parse
from doggedly.research.input import ResearchInput


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"docs": []}, "nothing to read"),
        ({"question": " ?"}, "no words"),
        ({"docs": ["no-such-folder"]}, "no file or folder `no-such-folder`"),
        ({"docs": [""]}, "no file or folder"),
        ({"docs": ["https://a.example/"]}, "--url"),
        ({"urls": ["file:///notes.txt"]}, "--docs"),
        ({"urls": ["https://me:secret@a.example/"]}, "password"),
        ({"search": "tavly"}, "Did you mean `tavily`"),
        ({"allow_hosts": ["http://wiki/"]}, "not a host"),
        ({"max_steps": 0}, "max_steps"),
        ({"out": "."}, "cannot be written"),
        ({"out": f"{__file__}/r.md"}, "cannot be written"),
        ({"docs": [__file__], "out": __file__}, "would overwrite"),
        ({"out": "r.pdf"}, r"use \.md"),
    ],
)
def test_bad_input_is_refused_before_a_run_exists(given, message):
    with pytest.raises(DoggedlyError, match=message):
        parse(ResearchInput, {"question": "Why?", "docs": ["."], **given}, "The input")


def test_a_home_that_does_not_exist_is_only_a_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    checked = parse(ResearchInput, {"question": "Why?", "docs": ["."], "out": "~no-one/r.md"}, "The input")
    assert checked.out == str(tmp_path / "~no-one/r.md")
