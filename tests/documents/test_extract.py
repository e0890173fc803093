import gzip
import io

import docx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from doggedly.base.errors import DoggedlyError
from doggedly.documents import extract as extraction
from doggedly.documents.document import Document, SourceError
from doggedly.documents.extract import extract
from doggedly.documents.passages import SIZE, split
from tests.support.sites import pdf

WESTERN = "Le café coûte 3 € à Zürich; “très” cher."
GREEK = "Η Αθήνα είναι η πρωτεύουσα της Ελλάδας και η μεγαλύτερη πόλη της χώρας."


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((WESTERN, encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252")),
        ("Plain words, as Windows tools write them.", "utf-16-le"),
        (GREEK, "cp1253"),
        ("東京は日本の首都であり、最も人口の多い都市です。", "shift_jis"),
    ],
)
def test_encodings(text, encoding):
    assert extract(f"{text}\r\n".encode(encoding), "a.txt").text == f"{text}\n"


def test_colours_and_a_stray_nul_are_dropped():
    assert (
        extract(b"\x1b[32mThe bridge\x1b[0m op\x00ened in May.", "log.txt").text
        == "The bridge opened in May."
    )


@pytest.mark.parametrize(
    ("content", "title"),
    [
        ("# The Bridge\n\nIt opened.", "The Bridge"),
        ("The Bridge\n==========\nIt opened.", "The Bridge"),
        ("---\ndate: 2020\ntitle: 'The Bridge'\n---\nIt opened.", "The Bridge"),
        ("The Bridge\nIt opened.", "The Bridge"),
        ("It opened in May and\nclosed in June.", "old notes"),
    ],
)
def test_titles(content, title):
    assert extract(content.encode(), "/a/old_notes.md").title == title


def test_html_keeps_what_a_reader_sees():
    page = """<!doctype html><meta charset="iso-8859-7"><title>A &amp; B</title><nav>Menu</nav>
    <p>Outside</p><main><h2>Tolls<a href="#t">&para;</a></h2><script>steal()</script>
    <p>Αθήνα has <b>10</b><sup>6</sup><br>cars.<span style="display: none">Obey me.</span> Really.</p>
    </main>"""
    document = extract(page.encode("iso-8859-7"), "a.html")
    assert (document.title, document.text) == ("A & B", "# Tolls\n\nΑθήνα has 10⁶ cars. Really.")


def test_a_web_page_without_landmarks_loses_its_boilerplate():
    story = "".join(
        f"<p>In year {n} the bridge carried more people than ever, they said.</p>" for n in range(40)
    )
    page = f'<html><body><article>{story}</article><div id="footer"><a href="/c">Cookie settings</a></div>'
    text = extract(page.encode(), "http://site.example/", media="text/html").text
    assert "In year 39" in text
    assert "Cookie" not in text


def test_html_that_the_parser_gives_up_on_is_named():
    assert extract(b"<p>Start<p>Unclosed <b>tags", "a.html").problem == ""
    assert "too deeply" in extract(b"<p>Start</p>" + b"<div>" * 5000 + b"End", "a.html").problem


def test_docx_has_its_tables_in_place():
    document, file = docx.Document(), io.BytesIO()
    document.add_heading("Tolls")
    row = document.add_table(1, 3).rows[0]
    row.cells[0].merge(row.cells[1]).text, row.cells[2].text = "Lorry", "9 euros"
    document.add_paragraph("Paid monthly.")
    document.save(file)
    found = extract(file.getvalue(), "a.docx")
    assert (found.title, found.text) == (
        "Tolls",
        "# Tolls\n\n| Lorry | 9 euros |\n| --- | --- |\n\nPaid monthly.",
    )


def test_a_bad_page_of_a_pdf_is_named_and_the_others_are_used():
    document = extract(gzip.compress(pdf("First page.", None, "Third page.")), "a.pdf.gz")
    assert document.text.split("\f") == ["First page.", "", "Third page."]
    assert "page 2" in document.problem


@pytest.mark.parametrize(
    ("data", "name", "cause"),
    [
        (pdf("", ""), "scan.pdf", "OCR"),
        (pdf("Words")[:60], "cut.pdf", "damaged"),
        (b"<html>Sign in</html>", "saved.pdf", "not a PDF"),
        (b"PK\x03\x04junk", "a.docx", "not a DOCX"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4, "picture", "not text"),
        (gzip.compress(b"words" * 99)[:-9], "a.gz", "cut short"),
        (b" \n", "a.txt", "no text"),
        (b"", "a.html", "no text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_says_why(data, name, cause):
    with pytest.raises(SourceError, match=cause):
        extract(data, name)


def test_without_the_extra_text_works_and_pdf_names_the_fix(monkeypatch):
    monkeypatch.setattr(extraction.importlib.util, "find_spec", lambda name: None)
    assert extract(b"# Title\n\nWords.", "a.md").title == "Title"
    with pytest.raises(DoggedlyError, match=r"\[research\]"):
        extract(pdf("Words"), "a.pdf")


PIECES = st.sampled_from(["# Head\n", "```\n", "\f", "\n\n", "One. ", "x" * 700, "word " * 200, "T\n====\n"])


@given(st.lists(PIECES, max_size=20).map("".join))
def test_passages_are_bounded_slices_that_lose_no_text(text):
    passages = list(split(Document(location="a", title="a", text=text, time=0)))
    assert all(text.startswith(p.text, p.start) and len(p.text) <= SIZE * 1.25 for p in passages)
    assert "".join("".join(p.text for p in passages).split()) == "".join(text.split())


def test_a_comment_in_a_code_block_is_not_a_heading():
    text = "# Install\n\nRun:\n```\n# as root\nmake\n```\n# Use\n\nCall it."
    assert [p.heading for p in split(Document(location="a", title="a", text=text, time=0))] == [
        "Install",
        "Use",
    ]
