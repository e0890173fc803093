"""Writes, checks and assembles the report. Code numbers sources and citations, so none is invented."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from langgraph.runtime import Runtime

from doggedly.base.text import Json, one_line, plural
from doggedly.research import input, render, small_model, writing
from doggedly.research.claims import clashes, examine, label, shown
from doggedly.research.planning import REFERENCE, SEARCHES
from doggedly.research.prompt_budget import is_small
from doggedly.research.state import Claim, Draft, Evidence, Part, ResearchState, ResearchUpdate
from doggedly.research.writing import Report, Section, Sentence, statements, too_long
from doggedly.runtime.context import Context

GAP = "—"


# The checked draft as the report's body, without what failed. Claims get the run's own numbers here.


@dataclass
class Prose:
    title: str = ""
    language: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    answer: Json | None = None
    sections: list[Json] = field(default_factory=list)
    calculations: list[str] = field(default_factory=list)
    disagreements: list[tuple[int, int]] = field(default_factory=list)
    open_questions: list[str] = field(default_factory=list)
    removed: list[Json] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unjudged: int = 0
    weighed: list[list[int]] = field(default_factory=list)
    """For each statement that a critic has passed, the claims that it cites."""


def assemble(parts: Sequence[Part], claims: Sequence[Claim], question: str) -> Prose:
    prose = Prose()
    for part in parts:
        _Assembly(part, claims, question, prose).add()
    prose.calculations = list(dict.fromkeys(prose.calculations))
    return prose


class _Assembly:
    def __init__(self, part: Part, claims: Sequence[Claim], question: str, prose: Prose) -> None:
        self._part, self._prose, self._report = part, prose, Report.model_validate(part["report"])
        self._statements = {id(each.sentence): each for each in statements(self._report, len(part["claims"]))}
        seen = (claims[number - 1] for number in part["claims"])
        self._everything = " ".join([question, *(f"{label(claim)} {shown(claim)}" for claim in seen)])

    def add(self) -> None:
        prose, report, numbers = self._prose, self._report, self._part["claims"]
        prose.answer = prose.answer or self._kept(report.answer)
        prose.sections += filter(None, map(self._section, report.sections))
        prose.title = prose.title or self._uncited(report.title, 200)
        if re.fullmatch(r"[a-zA-Z]{2,3}(-[a-zA-Z0-9]{2,8})*", report.language):
            prose.language = prose.language or report.language
        labels = report.labels.model_dump() if report.labels else {}
        prose.labels = prose.labels or {
            key: one_line(text, 60) for key, text in labels.items() if text.strip()
        }
        pairs = (pair for pair in report.disagreements if pair.among(len(numbers)))
        prose.disagreements += [(numbers[pair.first - 1], numbers[pair.second - 1]) for pair in pairs]
        prose.open_questions += filter(None, (self._uncited(text, 500) for text in report.open_questions))
        prose.notes += filter(None, [too_long(report)])

    def _section(self, section: Section) -> Json | None:
        kept: Json = {"sentences": list(filter(None, map(self._kept, section.sentences)))}
        if bullets := list(filter(None, map(self._kept, section.bullets))):
            kept["bullets"] = bullets
        if section.table and (rows := list(filter(None, map(self._row, section.table.rows)))):
            columns = [self._uncited(column, 200) for column in section.table.columns]
            kept["table"] = {"columns": columns, "rows": rows}
        return (
            {"heading": self._uncited(section.heading, 200) or "Findings", **kept}
            if any(kept.values())
            else None
        )

    def _row(self, row: Sequence[Sentence]) -> list[Json]:
        cells = [self._kept(cell) for cell in row]
        return (
            [cell or {"text": GAP, "claims": [], "unverified": False} for cell in cells] if any(cells) else []
        )

    def _kept(self, sentence: Sentence) -> Json | None:
        if not (statement := self._statements.get(id(sentence))):
            return None
        verdict = self._part["verdicts"][statement.key]
        if verdict["fault"]:
            self._prose.removed.append(
                {"text": one_line(statement.wording, 1000), "reason": verdict["fault"]}
            )
            return None
        self._prose.calculations += verdict["calculations"]
        self._prose.unjudged += not verdict["judged"]
        cited = [self._part["claims"][n - 1] for n in statement.cited if n in sentence.claims]
        self._prose.weighed += [cited] if verdict["judged"] else []
        return {"text": " ".join(sentence.text.split()), "claims": cited, "unverified": verdict["unverified"]}

    def _uncited(self, text: str, limit: int) -> str:
        """Check a title, heading or open question. It cites nothing, so it may add no figure or quotation."""
        setting = " ".join([self._everything, *(each["text"] for each in filter(None, [self._prose.answer]))])
        if fault := examine(text, [], setting=setting, declared=self._report.calculations).fault:
            self._prose.removed.append({"text": one_line(text, limit), "reason": fault})
        return "" if fault else one_line(text, limit)


def distinct(steps: Sequence[Evidence]) -> list[Claim]:
    claims: dict[tuple[str, str], Claim] = {}
    for evidence in steps:
        for claim in evidence.get("claims", ()):
            claims.setdefault((claim["source"]["location"], claim.get("computed", claim["quote"])), claim)
    return list(claims.values())


def assemble_output(
    state: ResearchState,
    found: Mapping[str, Evidence],
    claims: Sequence[Claim],
    prose: Prose,
    unread: list[Json],
) -> ResearchUpdate:
    output, answer = _base_output(state, found, claims), prose.answer
    disagreements, explained = _disagreements(found, claims, prose)
    output["notes"] += [f"{names} differ in places, and the text cites both." for names in explained]
    opening = [{"heading": prose.labels.get("answer", "Answer"), "sentences": [answer]}] if answer else []
    output |= {
        "title": prose.title,
        "language": prose.language,
        "labels": prose.labels,
        "answer": answer["text"] if answer else "",
        "body": [*opening, *prose.sections],
        "calculations": prose.calculations,
        "disagreements": disagreements,
        "removed": prose.removed,
        "unread": unread,
    }
    if prose.sections:  # Its writer has said what is still open. Another step may have found the rest.
        output["notes"] += output["open_questions"]
        output["open_questions"] = []
    output["open_questions"] += prose.open_questions
    output["notes"] += prose.notes
    if prose.removed:
        output["notes"].append(f"Removed {plural(len(prose.removed), 'sentence')} that failed the checks.")
    if prose.unjudged:
        count = plural(prose.unjudged, "statement")
        output["notes"].append(
            f"No model judged the meaning of {count}: code compared only figures and words."
        )
    output["report"] = render.markdown(output)
    return output


def failed_output(
    state: ResearchState, found: Mapping[str, Evidence], claims: Sequence[Claim]
) -> ResearchUpdate:
    output = _base_output(state, found, claims)
    causes = [f"{step['id']}: {step['note']}" for step in output["steps"] if step["status"] == "failed"]
    why = [*causes[:5], *output["notes"][:5]] or ["Nothing that was read bears on the question"]
    reason = f"No evidence was found, so there is no report. {'. '.join(w.rstrip('.') for w in why)}."
    output["failure"] = state.get("failure") or reason
    return output


def _base_output(
    state: ResearchState, found: Mapping[str, Evidence], claims: Sequence[Claim]
) -> ResearchUpdate:
    """What was done and found, which a failed run has too."""
    sources = {(c["source"]["location"], c["source"]["sha256"]): c["source"] for c in claims}
    ids = {key: number for number, key in enumerate(sources, 1)}
    dropped = sum(evidence.get("dropped", 0) for evidence in found.values())
    unverified = [f"Dropped {plural(dropped, 'claim')} whose quote is not in the source."] if dropped else []
    steps = _steps(state, found)
    partial = [f"{s['id']}: {s['note']}" for s in steps if s["note"] and s["status"] == "succeeded"]
    return ResearchUpdate(
        question=state["request"]["question"],
        follow_ups=state["request"].get("follow_ups", []),
        answer="",
        report="",
        claims=[
            {
                "id": number,
                "text": claim["text"],
                "quote": claim["quote"],
                "source": ids[claim["source"]["location"], claim["source"]["sha256"]],
                "heading": claim["heading"],
                "page": claim["page"],
                **_from_table(claim),
            }
            for number, claim in enumerate(claims, 1)
        ],
        sources=[
            {
                "id": ids[key],
                "title": source["title"],
                "location": source["location"],
                "time": datetime.fromtimestamp(source["time"], UTC).isoformat(timespec="seconds"),
                "sha256": source["sha256"],
                "name": source["name"],
            }
            for key, source in sources.items()
        ],
        steps=steps,
        open_questions=[
            f"No evidence for: {step['description']} ({one_line(step['query'], 200)})"
            for step in steps
            if step["status"] == "succeeded"
            and not step["claims"]
            and step["tool"] in (*SEARCHES, "fetch_url", "read_document")
        ],
        notes=[*unverified, *partial, *state["notes"]],
    )


def _steps(state: ResearchState, found: Mapping[str, Evidence]) -> list[Json]:
    results = {result["id"]: result for result in state["results"]}
    steps = []
    for step in state["plan"]:
        result: Json = dict(results.get(step["id"], {"status": "skipped", "note": "the run was aborted"}))
        result.pop("evidence", None)
        evidence = found.get(step["id"], {})
        read = [excerpt["source"]["location"] for excerpt in evidence.get("excerpts", ())]
        result["description"] = _fill_references(step["description"], state, found)
        result.setdefault("query", _fill_references(step["input"], state, found))
        steps.append({**step, **result, "claims": len(evidence.get("claims", ())), "read": read})
    return steps


def _fill_references(text: str, state: ResearchState, found: Mapping[str, Evidence]) -> str:
    """Replace references such as `{s1}` with answers, so that a reader sees what a step looked for."""
    answers = {
        step["id"]: found.get(step["id"], {}).get("answer") or f"the result of step {step['id']}"
        for step in state["plan"]
    }
    return REFERENCE.sub(lambda reference: answers.get(reference[1], reference[0]), text)


def _from_table(claim: Claim) -> Json:
    if "computed" in claim:
        return {"computed": claim["computed"]}
    return {"table": shown(claim)} if "header" in claim else {}


def _disagreements(
    found: Mapping[str, Evidence], claims: Sequence[Claim], prose: Prose
) -> tuple[list[list[int]], list[str]]:
    """The pairs of claims to show, and the pairs of documents whose clashes the text has dealt with."""
    ids = {claim["quote"]: number for number, claim in enumerate(claims, 1)}
    compared = [(ids[a], ids[b]) for evidence in found.values() for a, b in evidence.get("disagreements", ())]
    alike = [(a + 1, b + 1) for a, b in clashes(claims)]
    # A sentence that cites both sides has explained how two documents relate, as two years' terms do.
    places = {(a, b): " and ".join(sorted(claims[n - 1]["source"]["name"] for n in (a, b))) for a, b in alike}
    settled = {places[pair] for pair in alike if any({*pair} <= {*cited} for cited in prose.weighed)}
    pairs = [*prose.disagreements, *compared, *(pair for pair in alike if places[pair] not in settled)]
    ordered = sorted({(min(pair), max(pair)) for pair in pairs if pair[0] != pair[1]})
    return [list(pair) for pair in ordered], sorted(settled)


# The nodes that write the report, check it, have it mended once, and put it together.


async def write(state: ResearchState, runtime: Runtime[Context]) -> ResearchUpdate:
    """Draft the report from the checked claims, or fail if there are none."""
    context, question = runtime.context, input.asked(state["request"])
    found, claims = await _gathered(state, context)
    if state.get("failure") or not claims:
        return failed_output(state, found, claims)
    await context.emit("report", f"Writing from {plural(len(claims), 'checked claim')}")
    earlier = state.get("accepted") or (render.plain(state) if state.get("body") else "")
    if await is_small(context, "writer"):
        draft = await small_model.short_answer(context, state["request"], claims, list(found.values()))
    else:
        draft = await writing.draft(context, question, claims, earlier=earlier)
    return {"draft": await context.services.records.put(draft), "rewritten": False}


async def check_draft(state: ResearchState, runtime: Runtime[Context]) -> ResearchUpdate:
    context, question = runtime.context, input.asked(state["request"])
    draft: Draft = await context.services.records.get(state["draft"])
    claims = (await _gathered(state, context))[1]
    in_prose = not await is_small(context, "writer")
    # A run that names a model for each role may have none for the critic.
    role = "critic" if context.settings.model_for("critic") else "researcher"
    critic = role if in_prose and not await is_small(context, role) else ""
    draft["parts"] = [
        await writing.check(context, question, claims, part, critic=critic) for part in draft["parts"]
    ]
    faults = sum(len(writing.complaints(part)) for part in draft["parts"])
    await context.emit("report", f"Checked the draft: {plural(faults, 'fault')}")
    return {"draft": await context.services.records.put(draft), "faults": faults if in_prose else 0}


async def rewrite(state: ResearchState, runtime: Runtime[Context]) -> ResearchUpdate:
    context, question = runtime.context, input.asked(state["request"])
    draft: Draft = await context.services.records.get(state["draft"])
    claims = (await _gathered(state, context))[1]
    draft["parts"] = [await writing.rewrite(context, question, claims, part) for part in draft["parts"]]
    draft["notes"].append(f"The checks sent the first draft back with {plural(state['faults'], 'fault')}.")
    return {"draft": await context.services.records.put(draft), "rewritten": True}


async def finish(state: ResearchState, runtime: Runtime[Context]) -> ResearchUpdate:
    """Assemble the report. Whatever still fails the checks is taken out, and listed."""
    context = runtime.context
    draft: Draft = await context.services.records.get(state["draft"])
    found, claims = await _gathered(state, context)
    body = assemble(draft["parts"], claims, input.asked(state["request"]))
    body.notes = [*draft["notes"], *body.notes]
    unread = await context.services.records.get(state["left_out"]) if state.get("left_out") else []
    output = assemble_output(state, found, claims, body, unread)
    if state.get("accepted") and not output["answer"]:
        output["failure"] = "No answer to the follow-up passed the checks."
    return output


async def _gathered(state: ResearchState, context: Context) -> tuple[dict[str, Evidence], list[Claim]]:
    """What each step found, in the plan's order, and the claims among it."""
    keys = {result["id"]: result["evidence"] for result in state["results"]}
    ids = [step["id"] for step in state["plan"] if step["id"] in keys]
    found: dict[str, Evidence] = {name: await context.services.records.get(keys[name]) for name in ids}
    return found, distinct(list(found.values()))
