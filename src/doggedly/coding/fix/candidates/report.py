"""What the receipt says of the candidates."""

from doggedly.base.text import Json, one_line, plural
from doggedly.coding.fix.candidates import ranking
from doggedly.coding.fix.state import Candidate, Difference, FixOutput, FixState, entries_with, model_attempts


def difference(found: Difference, chosen: int | None = None) -> str:
    def names(numbers: list[int]) -> str:
        return ", ".join(f"#{number}" + " (this change)" * (number == chosen) for number in numbers)

    results = "; ".join(f"{each['result']} with {names(each['candidates'])}" for each in found["results"])
    line = f"{one_line(found['input'], 200)}: {results}."
    if found["others"]:
        more = plural(found["inputs"] - 1, "more input")
        line += f" They split the same way on {more}, such as {one_line(found['others'][-1], 200)}."
    return line


def comparison(state: FixState) -> list[str]:
    """For the reviewer and the receipt."""
    chosen = state["job"].get("seat")
    differ = [f"The candidates differ on {difference(each, chosen)}" for each in state.get("differences", ())]
    return [*differ, *state.get("comparison", ())]


def summary(state: FixState) -> FixState:
    """The task's output for them. Nothing, if it had one coder."""
    entries = sorted(state.get("entries", {}).values(), key=lambda each: each["number"])
    if not entries:
        return {}
    several_models = len({each["model"] for each in entries}) > 1
    return {
        "candidates": [_row(each) for each in entries],
        "notes": [
            *(_line(each, state, several_models) for each in entries),
            *comparison(state),
            *state["notes"],
        ],
    }


def output(result: FixOutput) -> Json:
    """The keys that a run's output has for them."""
    rows = result.get("candidates")
    return {"candidates": rows, "differences": result.get("differences", [])} if rows else {}


def _row(candidate: Candidate) -> Json:
    told = {key: value for key, value in candidate.items() if key not in ("work", "agreeing")}
    work = candidate["work"]
    return told | {"attempts": model_attempts(work["attempts"]), "commit": work["commit"]}


def _line(candidate: Candidate, state: FixState, with_model: bool) -> str:
    name = f"Candidate #{candidate['number']}" + (f" ({candidate['model']})" if with_model else "")
    if candidate["outcome"] == "continued":
        return f"{name} went on alone, because none was accepted as it stood. {candidate['reason']}"
    if candidate["reason"]:
        return f"{name} is out. {candidate['reason']}"
    facts = [candidate["proof"], f"a diff of {plural(candidate['lines'], 'line')}"]
    facts += [plural(len(flags), "flag")] if (flags := candidate["work"]["flags"]) else []
    facts += [f"agrees with {plural(count, 'other')}" for count in candidate["agreeing"][-1:] if count]
    if candidate["outcome"] != "chosen":
        return f"{name} also passed: {', '.join(facts)}."
    rivals = ranking.ranked(entries_with(state, "passed"))
    merit = ranking.advantage(candidate, rivals[0]) if rivals else None
    why = f" It has {merit} than #{rivals[0]['number']}." if merit else ""
    return f"{name} was chosen: {', '.join(facts)}.{why}"
