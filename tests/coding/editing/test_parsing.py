import pytest

from doggedly.coding.editing.guards import stopped_parsing


@pytest.mark.parametrize(
    ("path", "good", "bad"),
    [
        ("a.py", "x = 1\n", "x = (1\n"),
        ("a.go", "package a\n\nfunc f() {}\n", "package a\n\nfunc f() {\n"),
        ("a.ts", "let x: number = 1\n", "let x: number = {\n"),
        ("a.JSON", '{"a": 1}', '{"a": 1,}'),
        ("deep.json", "[]", "[" * 100_000),
        ("a.jsonl", "{}\n\n{}\n", "{}\n{\n"),
        ("a.toml", "a = 1\n", "a = 1\na = 2\n"),
        ("a.yml", "a: !Ref x\n---\nb: 1\n", "a: [1\n"),
        ("pom.xml", '<?xml version="1.0" encoding="UTF-16"?><a>é</a>', "<a><b></a>"),
    ],
    ids=lambda value: value[:12],
)
@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
def test_only_a_file_that_parsed_must_still_parse(path, good, bad, codec):
    good, bad = (text.replace("\n", "\r\n").encode(codec) for text in (good, bad))
    assert stopped_parsing(path, good, bad).startswith(f"{path} no longer parses as ")
    for old, new in [(bad, good), (bad, bad + bad), (None, bad), (good, None), (good, good)]:
        assert stopped_parsing(path, old, new) is None


@pytest.mark.parametrize("path", ["tsconfig.build.json", "a/.vscode/settings.json", "notes.txt", "json"])
def test_files_with_looser_rules(path):
    assert stopped_parsing(path, b"{}", b"{} // why") is None
