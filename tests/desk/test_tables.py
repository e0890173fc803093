import csv
import io
import json

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from doggedly import Client
from doggedly.base.errors import DoggedlyError
from doggedly.desk import tables
from doggedly.desk.tables import read_table, ticket_of
from tests.support.graphs import agent, begin

TICKETS = ["Où est mon colis, s’il vous plaît ?", 'Two\nlines; "quoted"']
CSV = 'id,text\n1,"Où est mon colis, s’il vous plaît ?"\n2,"Two\nlines; ""quoted"""\n'
DONE = {"route": "refund", "reply": "@x", "summary": "", "error": ""}


@pytest.fixture
def read(tmp_path):
    def texts(content, column=None, name="in.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        table = read_table(tmp_path / name, column)
        texts.notes = " ".join(table.notes)
        tickets = [ticket_of(row["cells"], table.layout) for row in table.rows]
        parts = [
            filter(None, [each["subject"], each["ticket"], *each["fields"].values()]) for each in tickets
        ]
        return [row["error"] or " | ".join(each) for row, each in zip(table.rows, parts, strict=True)]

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
        json.dumps({"users": [{"name": "a"}] * 3, "tickets": [{"text": text} for text in TICKETS]}, indent=2),
        json.dumps({"data": {"rows": [{"text": text} for text in TICKETS]}}),
    ],
)
def test_files_as_people_save_them(read, content):
    assert read(content) == TICKETS


@pytest.mark.parametrize("header", [",text,type", ",text,"])
def test_a_row_that_ends_in_a_usual_name_is_not_the_header(read, header):
    assert read(f"{header}\n0,a,bug\n1,b,task\n2,c,question\n3,d,bug\n") == ["a", "b", "c", "d"]


def test_whatever_is_passed_over_is_told(read):
    assert read("All tickets\nid,text\n1,a\nid,text\n2,b\n") == ["a", "b"]
    assert "1 line above the header: All tickets" in read.notes
    assert "1 repeat of the header" in read.notes


ADF = {"type": "doc", "content": [{"type": "paragraph", "content": [{"type": "text", "text": "Dented"}]}]}


@pytest.mark.parametrize(
    ("content", "ticket"),
    [
        ("Subject,Body,From\nRefund order 5002,See subject,a@b.c", "Refund order 5002 | See subject | a@b.c"),
        ("Issue key,Summary,Description\nS-1,Lid is missing,", "Lid is missing"),
        ("Ticket,Subject\n1001,Lid is missing", "Lid is missing"),
        (
            "text\n<style>p {}</style><p>Fish &amp; <b>chips</b></p><![x]><p>Me <a@b.c></p>",
            "Fish & chips\nMe <a@b.c>",
        ),
        (
            "text\nh2. {color:red}Late{color} [here|https://a.example] !x.png|thumbnail!",
            "Late here (https://a.example) [image: x.png]",
        ),
        ("text\nIs 2 < 3 > 1 &copy=3?", "Is 2 < 3 > 1 &copy=3?"),
        (
            json.dumps(
                {
                    "issues": [
                        {
                            "fields": {
                                "summary": "Pan",
                                "description": ADF,
                                "status": {"description": "It is open"},
                            }
                        }
                    ]
                }
            ),
            "Pan | Dented",
        ),
        (
            json.dumps({"subject": "Pan", "requester": {"email": "a@b.c"}, "comments": [{"id": 1}]}),
            "Pan | a@b.c",
        ),
    ],
)
def test_the_whole_ticket_is_read_as_the_customers_words(read, content, ticket):
    assert read(content) == [ticket]


def test_a_display_name_is_not_taken_for_the_sender(read):
    assert read("Requester,Text\nAna,Hello") == ["Hello | Ana"]
    assert "sender" not in read.notes


def test_a_workbook(read):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Open")
    for row in (["All tickets"], [], ["Subject", "Text"], *([5002, text] for text in TICKETS)):
        sheet.append(row)
    book.save(saved)
    assert read(saved.getvalue(), name="in.xlsx") == [f"5002 | {text}" for text in TICKETS]
    assert "Read the sheet `Open`, and not `Sheet` (1 row)" in read.notes


@pytest.mark.parametrize(
    "data",
    [
        "Zamówienie nie dotarło, proszę o zwrot pieniędzy".encode("cp1250"),
        "我的订单还没有到，请尽快给我退款".encode("gbk"),
        "Où est ma théière ?\n2,".encode() + "Café renversé".encode("cp1252"),
    ],
)
def test_an_encoding_that_was_worked_out_is_named(read, data):
    read(b"id,text\n1," + data)
    assert "Read as " in read.notes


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
    st.lists(st.text('ab ,;\t|"\r\né\u2028').map(lambda text: f"x{text}x"), min_size=1),
    st.sampled_from(",;\t|"),
)
def test_whatever_a_csv_writer_wrote_is_read_back(read, tickets, delimiter):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerows([("id", "text"), *enumerate(tickets)])
    assert read(buffer.getvalue()) == tickets


@pytest.mark.parametrize("cell", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1", "\n=1"])
def test_formulas_are_made_text(cell):
    assert tables.inert(cell) == "'" + cell


def test_the_inputs_columns_are_kept(tmp_path):
    table, lines = (
        tables.table_text(tmp_path / name, ["Route", "=n"], [["old", -5]], [DONE], bom=False)
        for name in ("out.csv", "out.jsonl")
    )
    assert table == "Route,'=n,triage_route,reply,summary,error\r\nold,-5,refund,'@x,,\r\n"
    row = json.loads(lines)
    assert (row["Route"], row["=n"], row["reply"]) == ("old", -5, "@x")


async def test_results_replace_only_results_that_nobody_has_edited(tmp_path):
    out = tmp_path / "out.csv"

    async def write_thrice(context):
        out.write_text("Mine.")
        await tables.write_results(context, out, "One.")
        await tables.write_results(context, out, "Two.")
        out.write_text("Two, edited.")
        await tables.write_results(context, out, "Three.")

    async with Client(agents=[agent(write_thrice)]) as client:
        run = await begin(client)
        told = [event.message async for event in client.events(run.id) if "is kept as" in event.message]
    assert [path.read_text() for path in sorted(tmp_path.glob("out.*"))] == [
        "Three.",
        "Mine.",
        "Two, edited.",
    ]
    assert len(told) == 2
