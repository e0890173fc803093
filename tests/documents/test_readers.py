"""Extraction never changes a word or a figure, and tables keep their rows and headers."""

import datetime
import io
import json
import zipfile
from email.message import EmailMessage

import docx
import openpyxl
import pptx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from hypothesis import given
from hypothesis import strategies as st
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from doggedly.documents.document import Document, SourceError
from doggedly.documents.extract import extract
from doggedly.documents.passages import find_tables, split
from doggedly.documents.readers import marks
from tests.support.sites import pdf, put


def saved(document):
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


def run(text, look=""):
    return f'<w:r><w:rPr>{look}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def word(*paragraphs):
    document = docx.Document()
    for inner in reversed(paragraphs):
        document.element.body.insert(0, parse_xml(f"<w:p {nsdecls('w')}>{inner}</w:p>"))
    return extract(saved(document), "a.docx")


@pytest.mark.parametrize(
    ("middle", "text"),
    [
        (f"<w:ins>{run('not')}</w:ins>", "not"),
        (f"<w:sdt><w:sdtPr/><w:sdtContent>{run('30')}</w:sdtContent></w:sdt>", "30"),
        (f"<w:del><w:r><w:delText>30</w:delText></w:r></w:del><w:ins>{run('14')}</w:ins>", "14"),
        (f"<w:moveFrom>{run('old')}</w:moveFrom><w:moveTo>{run('new')}</w:moveTo>", "new"),
        (f"<w:fldSimple><w:smartTag>{run('May')}</w:smartTag></w:fldSimple>", "May"),
        (run("2") + run("48", '<w:vertAlign w:val="superscript"/>'), "2⁴⁸"),
        (run("3", "<w:strike/>") + run("0", "<w:strike/>") + run("14", '<w:strike w:val="0"/>'), "~~30~~14"),
        (run("seen") + run(" unseen", "<w:vanish/>"), "seen"),
        (f"{run('10')}<w:r><w:noBreakHyphen/></w:r>{run('20')}", "10-20"),
    ],
    ids=range(9),
)
def test_word_gives_the_words_that_a_reader_sees(middle, text):
    assert word(run("It is ") + middle + run(" here.")).text == f"It is {text} here."


def test_word_says_that_it_accepted_changes_and_numbers_its_clauses():
    clause = '<w:pPr><w:pStyle w:val="ListNumber"/></w:pPr>'
    found = word(clause + run("Pay."), f"{clause}<w:ins>{run('Leave.')}</w:ins>")
    assert found.text == "1. Pay.\n\n2. Leave."
    assert "tracked changes" in found.problem


def test_a_footnote_stays_apart_from_its_figure():
    document = docx.Document()
    document.add_paragraph("It costs $250")._p.append(
        parse_xml(f'<w:r {nsdecls("w")}><w:footnoteReference w:id="7"/></w:r>')
    )
    file = io.BytesIO(saved(document))
    with zipfile.ZipFile(file, "a") as archive:
        note = f'<w:footnote w:id="7"><w:p>{run("Before tax.")}</w:p></w:footnote>'
        archive.writestr("word/footnotes.xml", f"<w:footnotes {nsdecls('w')}>{note}</w:footnotes>")
    assert extract(file.getvalue(), "a.docx").text == "It costs $250[^1]\n\n[^1]: Before tax."


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("2<sup><b>48</b></sup> and 2<sup>n+1</sup> on the 1<sup>st</sup>", "2⁴⁸ and 2^(n+1) on the 1st"),
        ('$250<sup><a href="#n">1</a></sup>, H<sub>2</sub>O', "$250¹, H₂O"),
        ('10<span style="vertical-align: super">6</span>', "10⁶"),
        ("<math><msup><mn>10</mn><mn>6</mn></msup></math>", "10⁶"),
        ("in <del>30</del><ins>14</ins> days", "in 14 days"),
        ('<s>$9</s> <i style="text-decoration: line-through">$8</i> $7', "~~$9~~ ~~$8~~ $7"),
        ("<del><p>Old rule.</p></del><p>New rule.</p>", "New rule."),
        ("<s><p>Old rule.</p></s><p>New rule.</p>", "~~Old rule.~~\n\nNew rule."),
        ("<pre># as root\nmake</pre>Done.", "```\n# as root\nmake\n```\n\nDone."),
        (
            "<table><tr><th>Kind<th>Size<th>Fee<tr><td rowspan=2>Car<td>a|b<td>4<tr><td>big<td>5</table>End",
            "| Kind | Size | Fee |\n| --- | --- | --- |\n| Car | a\\|b | 4 |\n| Car | big | 5 |\n\nEnd",
        ),
    ],
    ids=range(10),
)
def test_html(html, text):
    assert extract(f"<html><body>{html}".encode(), "a.html").text == text


def test_a_pdf_keeps_raised_and_struck_figures_apart():
    page = [
        *(put(20, 700, "Up to 2"), put(52.5, 704, "48", 7), put(63, 700, "rows.")),
        *(put(20, 680, "Pay in 30 14 days."), "50 683 m 62 683 l S"),
    ]
    assert extract(pdf(page), "a.pdf").text == "Up to 2⁴⁸ rows.\nPay in ~~30~~ 14 days."


def test_two_columns_drawn_row_by_row_are_read_by_column():
    left = ["The tenant pays the rent on", "the first day of each month", "and keeps the garden tidy."]
    right = ["The landlord mends the roof", "and insures the building for", "its whole value each year."]
    page = [put(x, 700 - 12 * n, side[n]) for n in range(3) for x, side in ((20, left), (300, right))]
    assert extract(pdf(page), "a.pdf").text.split() == " ".join(left + right).split()


def test_each_part_of_a_long_pdf_table_has_its_header():
    header = ["Depot", "Manager", "Tonnes"]
    rows = [
        [f"Depot {n}", "Somebody with a name that is long enough to fill a passage", str(n)]
        for n in range(40)
    ]
    pages = [
        [
            put(x, 700 - 14 * n, cell)
            for n, row in enumerate(part)
            for x, cell in zip((20, 120, 500), row, strict=True)
        ]
        for part in ([header, *rows[:34]], rows[34:])
    ]
    document = extract(pdf(*pages), "a.pdf")
    assert [(table.columns, table.rows) for table in find_tables(document)] == [(header, rows)]
    passages = list(split(document))
    assert len(passages) > 2
    assert all(f"{p.context}{p.text}".startswith("| Depot | Manager | Tonnes |") for p in passages)
    assert all(p.text.startswith("| ") and p.text.endswith(" |") for p in passages)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.pdf", pdf([put(20, 700, "Run this:"), put(20, 688, "# comment"), put(20, 676, "make")])),
        ("a.py", b"x = '''\n```\n'''\n# comment\nmake = 1\n"),
        ("a.yaml", b"# comment\nmake: 1\n"),
        ("a.eml", b"Subject: Hi\n\n# comment\nmake\n"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_comment_is_no_heading(name, data):
    passages = list(split(extract(data, name)))
    assert [(p.heading, "# comment" in p.text, p.title == "comment") for p in passages] == [("", True, False)]


def test_a_workbook_keeps_signs_dates_and_titles():
    book = openpyxl.Workbook()
    sheet = book.active
    for row in (
        ["Fees, 2024"],
        [],
        ["Code", "Share", "Fee", "Due"],
        [7, 0.07, 1234.56, datetime.date(2024, 5, 1)],
    ):
        sheet.append(row)
    for cell, form in zip(sheet[4], ("000", "0%", '"$"#,##0'), strict=False):
        cell.number_format = form
    sheet["A6"], sheet["C6"] = 8, "=C4*2"
    sheet["XFD999999"].number_format = "0%"
    found = extract(saved(book), "fees.xlsx")
    assert found.text.startswith("# Sheet\n\nFees, 2024\n\n| Code | Share | Fee | Due |")
    assert find_tables(found)[0].rows == [["007", "7%", "$1234.56", "2024-05-01"]]
    assert "1 formula" in found.problem


def test_slides_have_their_tables_charts_and_notes():
    deck, figures = pptx.Presentation(), CategoryChartData()
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text, slide.notes_slide.notes_text_frame.text = "Sales", "Mention Oslo."
    table = slide.shapes.add_table(1, 2, 0, 0, 9, 9).table
    table.cell(0, 0).text, table.cell(0, 1).text = "Town", "Units"
    figures.categories = ["Q1", "Q2"]
    figures.add_series("Oslo", [3, 4.5])
    slide.shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, 9, 9, figures)
    text = extract(saved(deck), "a.pptx").text
    for part in (
        "# Slide 1: Sales",
        "| Town | Units |",
        "| Category | Oslo |",
        "| Q2 | 4.5 |",
        "Mention Oslo.",
    ):
        assert part in text


def test_an_email_has_its_date_and_its_attachments():
    mail = EmailMessage()
    mail["From"], mail["Subject"], mail["Date"] = (
        "Zoë <z@a.example>",
        "Café",
        "Mon, 03 Jun 2024 10:00:00 +0000",
    )
    mail.set_content("The fee is now £40.", charset="iso-8859-1", cte="quoted-printable")
    mail.add_attachment(pdf("Signed in May."), "application", "pdf", filename="deal.pdf")
    mail.add_attachment(b"\x89PNG", "image", "png", filename="scan.png")
    found = extract(mail.as_bytes(), "a.eml")
    assert found.title == "Café (Zoë <z@a.example>, Mon, 03 Jun 2024 10:00:00 +0000)"
    assert all(
        part in found.text for part in ("Zoë", "03 Jun 2024", "now £40.", "deal.pdf\n\nSigned in May.")
    )
    assert "scan.png was not read" in found.problem


def test_a_notebook_has_its_output_and_json_its_accents():
    cells = [
        {"cell_type": "markdown", "source": ["# Churn\n", "It fell."]},
        {
            "cell_type": "code",
            "source": "rate()",
            "outputs": [{"data": {"text/plain": ["0.04"], "image/png": ""}}],
        },
    ]
    found = extract(json.dumps({"cells": cells}).encode(), "a.ipynb")
    assert found.text == "# Churn\nIt fell.\n\n```\nrate()\n```\n\nOutput:\n```\n0.04\n```"
    assert "plots" in found.problem
    assert (
        '["Zürich 😀", "\\\\u00e9"]' in extract(json.dumps(["Zürich 😀", "\\u00e9"]).encode(), "a.json").text
    )


@pytest.mark.parametrize("name", ["a.ipynb", "a.xlsx", "a.pptx", "a.xls", "a.msg"])
def test_a_damaged_file_says_so(name):
    with pytest.raises(SourceError, match="damaged"):
        extract(b"\xd0\xcf\x11\xe0 cut short" if name in ("a.xls", "a.msg") else b"{ cut short", name)


@pytest.mark.parametrize(
    "text",
    [
        'Name,Fee\nAna,"1,5"\nBo,2\n',
        "sep=;\nExported on 3 May;\n\nName;Fee\nAna;1,5\n;\nBo;2",
        "Name\tFee\r\nAna\t1,5\r\nBo\t2\r\n",
    ],
)
def test_a_csv_file_is_one_table(text):
    (table,) = find_tables(extract(text.encode(), "a.csv"))
    assert (table.columns, table.rows) == (["Name", "Fee"], [["Ana", "1,5"], ["Bo", "2"]])


CELLS = st.text("a1|é, ", min_size=1).map(lambda text: " ".join(f"x{text}x".split()))


@given(st.lists(st.lists(CELLS, min_size=3, max_size=3), min_size=1, max_size=5))
def test_a_table_is_read_back_as_it_was_written(rows):
    (table,) = find_tables(Document(location="a", title="a", text=f"Hi.\n\n{marks.table(rows)}", time=0))
    assert [table.columns, *table.rows] == rows


def test_a_header_may_have_two_lines():
    text = marks.table(
        [["In CHF", "", "", "2023"], ["", "Sales", "Profit", "Staff"], ["Asia", "1", "2", "3"]]
    )
    (table,) = find_tables(Document(location="a", title="a", text=text, time=0))
    assert (table.columns, table.rows) == (["In CHF", "Sales", "Profit", "Staff"], [["Asia", "1", "2", "3"]])
    assert "2023" in table.header
