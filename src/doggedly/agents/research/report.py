"""The run's output. Code numbers the sources and the citations, so none can be invented."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from doggedly.agents.research import render
from doggedly.agents.research.grounding import clashes, strays
from doggedly.agents.research.plans import SEARCHES
from doggedly.agents.research.state import Claim, Evidence, ResearchOutput, ResearchState
from doggedly.agents.research.writing import Draft, Section, Sentence, basis
from doggedly.core.run import Json
from doggedly.core.text import plural


def distinct(steps: Sequence[Evidence]) -> list[Claim]:
    claims: dict[tuple[str, str], Claim] = {}
    for evidence in steps:
        for claim in evidence.get("claims", ()):
            claims.setdefault((claim["source"]["location"], claim["quote"]), claim)
    return list(claims.values())


def assemble(
    state: ResearchState, found: Mapping[str, Evidence], claims: Sequence[Claim], draft: Draft
) -> ResearchOutput:
    output = _record(state, found, claims)
    answer = draft.answer or Sentence(text=claims[0]["text"], claims=[1])
    sections = [Section(heading="Answer", sentences=[answer]), *draft.sections]
    output["answer"] = answer.text
    output["body"] = [
        {
            "heading": section.heading,
            "sentences": [
                {
                    **sentence.model_dump(),
                    "unverified": strays(sentence.text, basis(sentence.claims, claims, output["question"])),
                }
                for sentence in section.sentences
            ],
        }
        for section in sections
    ]
    output["disagreements"] = _disagreements(found, claims, draft)
    output["open_questions"] += draft.open_questions
    output["notes"] += draft.notes
    if not draft.answer:
        output["notes"].append("No supported answer was written, so the first checked claim stands for it.")
    if draft.removed:
        output["notes"].append(f"Removed {plural(draft.removed, 'sentence')} that no checked claim supports.")
    output["report"] = render.markdown(output)
    return output


def failed(state: ResearchState, found: Mapping[str, Evidence], claims: Sequence[Claim]) -> ResearchOutput:
    output = _record(state, found, claims)
    causes = [f"{step['id']}: {step['note']}" for step in output["steps"] if step["status"] == "failed"]
    why = [*causes[:5], *output["notes"][:5]] or ["Nothing that was read bears on the question"]
    reason = f"No evidence was found, so there is no report. {'. '.join(w.rstrip('.') for w in why)}."
    output["failure"] = state.get("failure") or reason
    return output


def _record(state: ResearchState, found: Mapping[str, Evidence], claims: Sequence[Claim]) -> ResearchOutput:
    """What was done and found, which a failed run has too."""
    sources = {(c["source"]["location"], c["source"]["sha256"]): c["source"] for c in claims}
    ids = {key: number for number, key in enumerate(sources, 1)}
    dropped = sum(evidence.get("dropped", 0) for evidence in found.values())
    unverified = [f"Dropped {plural(dropped, 'claim')} whose quote is not in the source."] if dropped else []
    steps = _steps(state, found)
    partial = [f"{s['id']}: {s['note']}" for s in steps if s["note"] and s["status"] == "succeeded"]
    return ResearchOutput(
        question=state["request"]["question"],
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
            }
            for key, source in sources.items()
        ],
        steps=steps,
        open_questions=[
            f"No evidence for: {step['description']} ({step['input']})"
            for step in steps
            if step["status"] == "succeeded"
            and not step["claims"]
            and step["tool"] in (*SEARCHES, "fetch_url")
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
        steps.append({**step, **result, "claims": len(evidence.get("claims", ())), "read": read})
    return steps


def _disagreements(found: Mapping[str, Evidence], claims: Sequence[Claim], draft: Draft) -> list[list[int]]:
    ids = {claim["quote"]: number for number, claim in enumerate(claims, 1)}
    compared = [(ids[a], ids[b]) for evidence in found.values() for a, b in evidence.get("disagreements", ())]
    pairs = [*draft.disagreements, *compared, *((a + 1, b + 1) for a, b in clashes(claims))]
    return [list(pair) for pair in sorted({(min(pair), max(pair)) for pair in pairs if pair[0] != pair[1]})]
