"""A `triage` run's output, for a person."""

from doggedly.agents.triage import scoring
from doggedly.core.run import Json
from doggedly.core.text import plural

_DRAFT = "This is a draft: no tool with an effect was run."


def present(output: Json) -> str:
    parts = _batch(output) if "routes" in output else _ticket(output)
    notes = "\n".join(f"Note: {note}" for note in output.get("notes", ()))
    return "\n\n".join(filter(None, [*parts, notes]))


def _ticket(output: Json) -> list[str]:
    by_staff = ", answered by staff" if output.get("answered_by") == "staff" else ""
    priority = f", for staff with {output['priority']} priority" if output.get("priority") else ""
    parts = [f"Route: {output.get('route')}{priority}{by_staff}", output.get("reply", "")]
    parts.append(f"Summary: {output['summary']}" if output.get("summary") else "")
    parts.append("\n".join(f'Quoted from {q["source"]}: "{q["quote"]}"' for q in output.get("quotes", ())))
    if "would_run" in output:
        parts.append("\n".join([_DRAFT, *(f"It would have run {call}" for call in output["would_run"])]))
    return parts


def _batch(output: Json) -> list[str]:
    lines = [f"{count:>7,}  {route}" for route, count in output["routes"].items()]
    errors = output["errors"]
    bad = f" {plural(errors, 'row')} went wrong: see the `error` column." if errors else ""
    lines.append(f"{plural(output['rows'], 'row')} written to {output['out']}.{bad}")
    if "would_run" in output:
        lines.append(_DRAFT)
    elif output.get("handed_over"):
        lines.append(f"Handed over to staff: {plural(output['handed_over'], 'row')}.")
    return ["\n".join(lines), "\n".join(scoring.present(output["score"]) if "score" in output else [])]
