import csv
import io
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from doggedly.agents.triage import results
from doggedly.agents.triage.tables import read_table
from doggedly.core.errors import DoggedlyError

TICKETS = ["Où est mon colis, s’il vous plaît ?", 'Two\nlines; "quoted"']
CSV = 'id,text\n1,"Où est mon colis, s’il vous plaît ?"\n2,"Two\nlines; ""quoted"""\n'
DONE = {"route": "refund", "reply": "@x", "summary": "", "error": ""}


@pytest.fixture
def read(tmp_path):
    def texts(content, column=None, name="in.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        table = read_table(tmp_path / name, column)
        return [row["error"] or row["cells"][table.column] for row in table.rows]

    return texts


def separated(by):
    return CSV.replace("id,", f"id{by}").replace("1,", f"1{by}").replace("2,", f"2{by}")


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        CSV.encode("cp1252"),
        CSV.encode("utf-8-sig"),
        separated("\t").encode("utf-16"),
        "sep=;\n" + separated(";"),
        separated(", "),
        "Text\nExported today, by Ana\n\n,\n" + CSV.replace("id,text", "ID, TEXT ") + ",\n\n",
        CSV.replace("id,text", "Ticket,Description"),
        "\n\n".join(json.dumps({"Text": text}) for text in TICKETS),
    ],
)
def test_files_as_people_save_them(read, content):
    assert read(content) == TICKETS


def test_a_single_column_may_hold_bare_commas(read):
    assert read("text\nHello, you; there\n") == ["Hello, you; there"]


def test_a_bad_row_is_only_itself(read):
    found = read('id,note\n1,"open\n2,"fine"\n3,a,b\n4,"Big" pan\n5\n', column="Note")
    assert [text[:18] for text in found] == [
        "Line 2 opens a quo",
        "fine",
        "It has more cells ",
        "Big pan",
        "",
    ]
    assert read('{"text": "a"}\n{"text\n3\n', name="in.jsonl")[:2] == ["a", 'Not a JSON object: {"text']


@pytest.mark.parametrize(
    ("content", "column", "message"),
    [
        ("id,note\n1,a", None, "--column.*id, note"),
        (CSV, "body", "no column `body`"),
        ("id,text\n", None, "no tickets"),
        ("", None, "no tickets"),
        (b"PK\x03\x04", None, "Save it as CSV"),
    ],
)
def test_what_cannot_be_read_is_refused_with_the_fix(read, content, column, message):
    with pytest.raises(DoggedlyError, match=message):
        read(content, column)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.text('ab ,;\t|"\r\né\u2028').map(lambda text: f"x{text}"), min_size=1),
    st.sampled_from(",;\t|"),
)
def test_whatever_a_csv_writer_wrote_is_read_back(read, tickets, delimiter):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerows([("id", "text"), *enumerate(tickets)])
    assert read(buffer.getvalue()) == tickets


@pytest.mark.parametrize("cell", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1", "\n=1"])
def test_formulas_are_made_text(cell):
    assert results.inert(cell) == "'" + cell


def test_the_inputs_columns_are_kept(tmp_path):
    for name in ("out.csv", "out.jsonl"):
        results.write_table(tmp_path / name, ["Route", "=n"], [["old", -5]], [DONE], bom=False)
    assert (
        tmp_path / "out.csv"
    ).read_text() == "Route,'=n,triage_route,reply,summary,error\nold,-5,refund,'@x,,\n"
    row = json.loads((tmp_path / "out.jsonl").read_text())
    assert (row["Route"], row["=n"], row["reply"]) == ("old", -5, "@x")
