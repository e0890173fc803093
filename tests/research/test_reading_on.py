"""A step that needs more than its first passages."""

import pytest

from doggedly.documents.document import Table
from doggedly.research import table_queries
from tests.support.research import BRIDGE, findings, judging, plan, prompts, research, said, scripted, step
from tests.support.sites import Page, Site

HTML = {"Content-Type": "text/html"}


async def test_a_reader_reads_on_to_the_end_of_a_section(tmp_path):
    end = "The last word is zebra."
    (tmp_path / "a.md").write_text("# Tolls\n\nThe ferry.\n\n" + "Some more words.\n\n" * 200 + end)
    model = scripted(
        plan(step("s1", "ferry")),
        researcher=lambda prompt: (
            findings(end) if end in prompt else findings("The ferry.") | {"read_on": [1, 9]}
        ),
    )
    run = await research(model, docs=[str(tmp_path)], passages=1)
    assert [claim["quote"] for claim in run.output["claims"]] == ["The ferry.", end]
    assert len(prompts(model, "researcher")) == 2


async def test_a_reader_is_shown_what_the_steps_before_it_found(docs):
    model = scripted(plan(step("a", "Arden Bridge"), step("b", "cheddar", "a")))
    await research(model, docs=docs)
    assert BRIDGE in prompts(model, "researcher")[1].partition("Found already")[2]


async def test_links_are_followed_only_on_a_site_that_the_user_gave_and_not_for_ever(site):
    with Site({"/b": "Elsewhere."}) as other:
        site.pages["/"] = Page(
            f'<nav><a href="{other.url}/b">Bridge</a><a href="1">On</a></nav>', headers=HTML
        )
        for n in range(1, 9):
            site.pages[f"/{n}"] = Page(f'<p>{BRIDGE}</p><a href="{n + 1}#top">On</a>', headers=HTML)
        model = scripted(researcher=findings(BRIDGE) | {"follow": [1, 2]})
        run = await research(model, urls=[f"{site.url}/"], allow_private=True, planner="code")
        assert (site.paths, other.visits) == (["/", "/1", "/2", "/3"], [])
    assert run.output["sources"][0]["location"] == f"{site.url}/1"


async def test_code_totals_the_rows_that_the_model_never_saw(tmp_path):
    rows = [f"order {n},{'North' if n % 2 else 'South'},{n}" for n in range(1000)]
    (tmp_path / "sales.csv").write_text("\n".join(["Order,Region,Amount", *rows]))
    where = [{"column": "Region", "op": "=", "value": "north"}]

    def read(prompt):
        column = "Amount" if len(model.requests) > 2 else "Price"
        return findings() | {"tables": [{"passage": 1, "compute": "sum", "column": column, "where": where}]}

    writer = {"answer": said("North sold 250,000.", 1)}
    model = scripted(plan(step("s1", "order 777")), researcher=read, writer=writer, critic=judging())
    output = (await research(model, docs=[str(tmp_path)], passages=1)).output
    assert "with 1000 in all. Its header: Order,Region,Amount" in prompts(model, "researcher")[0]
    assert "The columns are: Order, Region, Amount" in prompts(model, "researcher")[1]
    assert (output["answer"], output["claims"][0]["quote"]) == ("North sold 250,000.", "Order,Region,Amount")
    assert "500 of 1,000 rows" in output["report"]


async def test_a_contents_page_does_not_take_the_place_of_evidence(tmp_path):
    links = "".join(f'<li><a href="{n}.html">Arden Bridge tolls, part {n}</a>' for n in range(9))
    (tmp_path / "index.html").write_text(f"<title>Arden Bridge tolls</title><ul>{links}</ul>")
    (tmp_path / "real.txt").write_text("Cars pay tolls of 4 euros on the Arden Bridge, and buses pay more.")
    run = await research(scripted(plan(step("s1", "Arden Bridge tolls"))), docs=[str(tmp_path)], passages=1)
    assert run.output["steps"][0]["read"] == [str(tmp_path / "real.txt")]


def computed(cells, **query):
    rows = [
        [f"row {number % 2}", cell] if isinstance(cell, str) else cell for number, cell in enumerate(cells)
    ]
    table = Table(start=0, end=0, header="", columns=["Name", "Fee"], rows=rows)
    return table_queries.run(
        table_queries.Query(**{"passage": 1, "compute": "sum", "column": "Fee"} | query), table
    )


@pytest.mark.parametrize(
    ("cells", "query", "expected"),
    [
        (["$1,200.50", "($200)", "-$0.50"], {}, ["Fee: 1,000 $"]),
        (["1.200", "0,5", "1 000,25"], {}, ["Fee: 2,200.75"]),
        (["1.5E+03", "２０", "5-"], {}, ["Fee: 1,515"]),
        (["1.200", "1"], {}, ["Fee: 2.2", "taken as a decimal point"]),
        (["1", "n/a", "~~5~~", "2", ["Total", "3"]], {}, ["Fee: 3", "1 row of totals", "2 rows left out"]),
        (["1", "2", "4"], {"compute": "mean", "group_by": "Name"}, ["row 0: 2.5\nrow 1: 2"]),
        (["9", "10"], {"compute": "list"}, ["row 1 | 10\nrow 0 | 9"]),
        (
            ["9", "10", ""],
            {"where": [{"column": "Fee", "op": ">", "value": 9}]},
            ["Fee: 10", "1 row left out"],
        ),
        (
            ["2024-06-30 10:00", "2024-07-01"],
            {"compute": "count", "where": [{"column": "Fee", "op": "<=", "value": "2024-06-30"}]},
            ["Count of rows: 1"],
        ),
    ],
)
def test_a_query_says_what_it_left_out(cells, query, expected):
    assert all(part in computed(cells, **query) for part in expected)


def test_two_currencies_are_not_added():
    with pytest.raises(ValueError, match="mixes"):
        computed(["$1", "€1"])
