"""The run's output. Code numbers the sources and the citations, so none can be invented."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from doggedly.agents.research import render, turns
from doggedly.agents.research.claims import name, shown
from doggedly.agents.research.grounding import clashes
from doggedly.agents.research.plans import REFERENCE, SEARCHES
from doggedly.agents.research.prose import Prose
from doggedly.agents.research.state import Claim, Evidence, ResearchState, ResearchUpdate
from doggedly.core.run import Json
from doggedly.core.text import one_line, plural


def distinct(steps: Sequence[Evidence]) -> list[Claim]:
    claims: dict[tuple[str, str], Claim] = {}
    for evidence in steps:
        for claim in evidence.get("claims", ()):
            claims.setdefault((claim["source"]["location"], claim.get("computed", claim["quote"])), claim)
    return list(claims.values())


def assemble(
    state: ResearchState,
    found: Mapping[str, Evidence],
    claims: Sequence[Claim],
    prose: Prose,
    unread: list[Json],
) -> ResearchUpdate:
    output, answer = _record(state, found, claims), prose.answer
    if not answer and not turns.is_current(state["request"]):
        answer = {"text": claims[0]["text"], "claims": [1], "unverified": False}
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


def failed(state: ResearchState, found: Mapping[str, Evidence], claims: Sequence[Claim]) -> ResearchUpdate:
    output = _record(state, found, claims)
    causes = [f"{step['id']}: {step['note']}" for step in output["steps"] if step["status"] == "failed"]
    why = [*causes[:5], *output["notes"][:5]] or ["Nothing that was read bears on the question"]
    reason = f"No evidence was found, so there is no report. {'. '.join(w.rstrip('.') for w in why)}."
    output["failure"] = state.get("failure") or reason
    return output


def _record(state: ResearchState, found: Mapping[str, Evidence], claims: Sequence[Claim]) -> ResearchUpdate:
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
                "name": name(source),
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
        result["description"] = _filled(step["description"], state, found)
        result.setdefault("query", _filled(step["input"], state, found))
        steps.append({**step, **result, "claims": len(evidence.get("claims", ())), "read": read})
    return steps


def _filled(text: str, state: ResearchState, found: Mapping[str, Evidence]) -> str:
    """A reader should see what a step looked for, and not the plan's `{s1}`."""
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
    places = {(a, b): " and ".join(sorted(name(claims[n - 1]["source"]) for n in (a, b))) for a, b in alike}
    settled = {places[pair] for pair in alike if any({*pair} <= {*cited} for cited in prose.weighed)}
    pairs = [*prose.disagreements, *compared, *(pair for pair in alike if places[pair] not in settled)]
    ordered = sorted({(min(pair), max(pair)) for pair in pairs if pair[0] != pair[1]})
    return [list(pair) for pair in ordered], sorted(settled)
