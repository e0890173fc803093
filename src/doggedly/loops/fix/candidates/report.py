"""What the receipt says of the candidates."""

from doggedly.core.run import Json
from doggedly.core.text import one_line, plural
from doggedly.loops.fix.state import Candidate, Difference, FixOutput, FixState, model_attempts


def difference(found: Difference) -> str:
    results = "; ".join(
        f"{each['result']} with {', '.join(f'#{number}' for number in each['candidates'])}"
        for each in found["results"]
    )
    more = f" (and {plural(found['inputs'] - 1, 'other case')})" if found["inputs"] > 1 else ""
    return f"{one_line(found['input'], 200)}{more}: {results}"


def comparison(state: FixState) -> list[str]:
    differ = [f"The candidates differ on {difference(each)}." for each in state.get("differences", ())]
    return [*differ, *state.get("comparison", ())]


def summary(state: FixState) -> FixState:
    """The task's output for them. Nothing, if it had one coder."""
    entries = sorted(state.get("entries", {}).values(), key=lambda each: each["number"])
    if not entries:
        return {}
    several_models = len({each["model"] for each in entries}) > 1
    return {
        "candidates": [_row(each) for each in entries],
        "notes": [*(_line(each, several_models) for each in entries), *state["notes"]],
    }


def output(result: FixOutput) -> Json:
    """The keys that a run's output has for them."""
    rows = result.get("candidates")
    return {"candidates": rows, "differences": result.get("differences", [])} if rows else {}


def _row(candidate: Candidate) -> Json:
    told = {key: value for key, value in candidate.items() if key not in ("work", "agreeing")}
    work = candidate["work"]
    return told | {"attempts": model_attempts(work["attempts"]), "commit": work["commit"]}


def _line(candidate: Candidate, with_model: bool) -> str:
    name = f"Candidate #{candidate['number']}" + (f" ({candidate['model']})" if with_model else "")
    if candidate["outcome"] == "continued":
        return f"{name} went on alone, because none was accepted as it stood. {candidate['reason']}"
    if candidate["reason"]:
        return f"{name} is out. {candidate['reason']}"
    facts = [candidate["proof"], plural(candidate["lines"], "changed line")]
    facts += [plural(len(flags), "flag")] if (flags := candidate["work"]["flags"]) else []
    facts += [f"agrees with {plural(count, 'other')}" for count in candidate["agreeing"][-1:] if count]
    return (
        f"{name} {'was chosen' if candidate['outcome'] == 'chosen' else 'also passed'}: {', '.join(facts)}."
    )
