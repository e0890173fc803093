"""From sources to the report."""

import hashlib

import pytest

from doggedly import DoggedlyError
from doggedly.research.input import SIGNATURE
from doggedly.testing import ScriptedModel
from tests.support.research import (
    BRIDGE,
    VOSS,
    findings,
    judging,
    plan,
    prompts,
    research,
    said,
    scripted,
    statuses,
    step,
)
from tests.support.sites import pdf

SEARCH = plan(step("s1", "Arden Bridge"))


async def test_a_report_cites_its_sources(docs, tmp_path):
    section = {"heading": "The designer", "sentences": [said("Voss designed it [9].", 1, 2)]}
    writer = {"answer": said("1890", 2), "sections": [section], "open_questions": ["Where did she train?"]}
    run = await research(scripted(SEARCH, writer=writer, critic=judging()), docs=docs)
    assert (run.status, run.output["answer"], run.output["notes"]) == ("succeeded", "1890", [])
    assert [(claim["quote"], claim["source"]) for claim in run.output["claims"]] == [(BRIDGE, 1), (VOSS, 2)]
    for line in ("1890 [2]", "Voss designed it. [1][2]", f"> {VOSS} [2]", "- Where did she train?"):
        assert line in run.output["report"].splitlines()
    source, file = run.output["sources"][1], tmp_path / "voss.md"
    assert list(source) == ["id", "title", "location", "time", "sha256", "name"]
    assert (source["location"], source["sha256"]) == (
        str(file),
        hashlib.sha256(file.read_bytes()).hexdigest(),
    )


async def test_an_earlier_report_among_the_documents_is_no_source(docs, tmp_path):
    (tmp_path / "report.md").write_text(f"The Arden Bridge is haunted. {SIGNATURE}")
    run = await research(scripted(SEARCH), docs=docs, out=tmp_path / "report.md")
    assert [claim["quote"] for claim in run.output["claims"]] == [BRIDGE, VOSS]


async def test_one_of_the_documents_is_never_overwritten(docs, tmp_path):
    with pytest.raises(DoggedlyError, match="one of your documents"):
        await research(scripted(), docs=docs, out=tmp_path / "voss.md")


async def test_a_changed_or_unread_quote_is_dropped(docs):
    false = [BRIDGE.replace("1932", "1933"), VOSS.replace("was", "was not"), "Cheddar is made from milk."]
    run = await research(scripted(SEARCH, researcher=findings(*false, VOSS)), docs=docs)
    assert [claim["quote"] for claim in run.output["claims"]] == [VOSS]
    assert [source["title"] for source in run.output["sources"]] == ["Mara Voss"]
    assert "Dropped 3 claims" in run.output["report"]


async def test_with_no_true_quote_there_is_no_report(docs):
    model = scripted(SEARCH, researcher=findings("The bridge is made of cheese."))
    run = await research(model, docs=docs)
    assert (run.status, run.output["report"], prompts(model, "writer")) == ("failed", "", [])
    assert "quote is not in the source" in run.reason


async def test_what_the_model_adds_to_a_true_quote_is_removed(docs):
    invented = [
        said("It cost a fortune."),
        said("It is haunted.", 7),
        said("Voss was born in 1875.", 1),
        said("Voss is in https://invented.example/paper", 1),
        said("Penguins fly south.", 1),
    ]
    writer = {"answer": said("In 1875", 1), "sections": [{"heading": "More", "sentences": invented}]}
    reader = {"findings": [{"claim": "Voss was born in 1875.", "quote": VOSS}]}
    run = await research(scripted(SEARCH, researcher=reader, writer=writer), docs=docs)
    assert (run.output["answer"], run.output["body"], len(run.output["removed"])) == ("", [], 6)
    kept, _, removed = run.output["report"].partition("## Removed by the checks")
    assert "No answer passed the checks" in kept
    for word in ("1875", "invented", "haunted", "fortune", "Penguin"):
        assert (word in kept, word in removed) == (False, True)


async def test_without_a_critic_a_sentence_that_strays_is_marked(docs):
    sentences = [said("Voss, a native of Lisbon, was born in 1890.", 2), said("Voss won the Nobel Prize.", 2)]
    writer = {"answer": said("1890", 2), "sections": [{"heading": "More", "sentences": sentences}]}
    run = await research(scripted(SEARCH, writer=writer), docs=docs)
    assert "born in 1890. [2] Voss won the Nobel Prize. [2] (unverified" in run.output["report"]
    assert "No model judged the meaning of 3 statements" in run.output["report"]


async def test_both_sides_of_a_disagreement_are_shown(docs, tmp_path):
    (tmp_path / "other.md").write_text(BRIDGE.replace("1932", "1934"))
    (tmp_path / "rumour.md").write_text("Nobody ever finished the Arden Bridge.")
    steps = plan(step("s1", "Arden Bridge"), step("s2", "Was it built?", "s1", tool="cross_reference"))

    def compare(prompt):
        lines = [line for line in prompt.splitlines() if "Nobody" in line or "1932" in line]
        return {"disagreements": [{"first": lines[0][0], "second": lines[1][0]}, {"first": 1, "second": 99}]}

    run = await research(scripted(steps, summarizer=compare), docs=docs)
    shown = run.output["report"].partition("## Where sources disagree")[2].partition("## Evidence")[0]
    assert [shown.count(word) for word in ("1932", "1934", "Nobody")] == [2, 1, 1]


async def test_evidence_beyond_the_window_is_read_and_written_in_parts(tmp_path):
    for number in range(12):
        (tmp_path / f"{number}.txt").write_text(f"Bridge {number} is {'very ' * 80}long.")

    def write(prompt):
        count = prompt.count('From "')
        sentences = [said("The bridge is long.", number + 1) for number in range(count)]
        whole = {"answer": sentences[0], "sections": [{"heading": "Length", "sentences": sentences}]}
        return whole if count < 3 else ScriptedModel.cut('{"answer": {"text": "The bri')

    model = scripted(SEARCH, window=3000, writer=write)
    run = await research(model, docs=[str(tmp_path)], passages=12)
    cited = [sentence["claims"][0] for part in run.output["body"][1:] for sentence in part["sentences"]]
    assert cited == list(range(1, 13))
    assert len(prompts(model, "researcher")) > 1
    assert "written up in 8 parts" in run.output["report"]


async def test_a_pdf_is_cited_by_page_and_what_was_unreadable_is_named(tmp_path):
    (tmp_path / "book.pdf").write_bytes(pdf("A preface.", None, BRIDGE))
    (tmp_path / "scan.pdf").write_bytes(pdf(""))
    run = await research(scripted(SEARCH), docs=[str(tmp_path)])
    assert f"> {BRIDGE} [1] — page 3" in run.output["report"]
    assert "Read in part: book.pdf: no text could be read on page 2" in run.output["report"]
    assert "Not read: scan.pdf: it has no text" in run.output["report"]


async def test_with_nothing_readable_no_model_is_called(tmp_path):
    (tmp_path / "scan.pdf").write_bytes(pdf(""))
    run = await research(scripted(), docs=[str(tmp_path)])
    assert (run.status, run.usage.calls) == ("failed", 0)
    assert "scan.pdf" in run.reason


async def test_light_steps_use_the_summarizer(docs):
    model = scripted(plan(step("s1", "Arden Bridge"), step("s2", "dates", "s1", tool="summarize_text")))
    run = await research(model, docs=docs)
    assert statuses(run) == {"s1": "succeeded", "s2": "succeeded"}
    assert VOSS in prompts(model, "summarizer")[0]
    assert len(run.output["claims"]) == 2


@pytest.mark.slow_cases
@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ({"answer": "1890", "sentences": [2, 99]}, "1890"),
        ({"answer": "1875", "sentences": [2]}, ""),
        ({"answer": "Under a full moon", "sentences": []}, ""),
        ({"answer": "The designer", "sentences": [1]}, ""),
        ("No idea.", ""),
        (findings(VOSS, "Voss was a pirate."), VOSS),
    ],
)
async def test_a_small_model_answers_from_numbered_sentences_in_one_call(docs, reply, answer):
    model = scripted(window=8192, tools=False, researcher=reply)
    run = await research(model, docs=docs)
    assert (run.output["answer"], run.usage.calls) == (answer, 1)
    assert f"[2] {VOSS}" in prompts(model, "researcher")[0]
    assert VOSS in [claim["quote"] for claim in run.output["claims"]]


async def test_a_small_model_cannot_cite_what_adds_nothing(tmp_path):
    (tmp_path / "a.txt").write_text(f"{VOSS} It rained. She liked cheese.")
    model = scripted(window=8192, tools=False, researcher={"answer": "1890", "sentences": [3]})
    run = await research(model, "When was Voss born?", docs=[str(tmp_path)])
    assert [claim["quote"] for claim in run.output["claims"]] == [VOSS]


async def test_a_small_model_is_not_asked_about_passages_that_miss_the_question(docs):
    run = await research(
        scripted(window=8192, tools=False), "Which bridge do Mongolian camels cross?", docs=docs
    )
    assert (run.status, run.usage.calls) == ("failed", 0)
    assert "bears on the question" in run.reason


async def test_a_small_model_settles_the_answers_of_several_steps(docs):
    steps = plan(step("s1", "Arden Bridge"), step("s2", "Mara Voss born"))
    replies = {"researcher": {"answer": "Mara Voss"}, "writer": {"answer": "1890"}}
    run = await research(scripted(steps, window=8192, tools=False, **replies), docs=docs, planner="model")
    assert run.output["answer"] == "1890"
