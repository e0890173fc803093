"""Measuring a desk against the known routes of a batch."""

from collections import Counter
from collections.abc import Sequence

from doggedly.base.text import Json, one_line, plural
from doggedly.desk.desk import PERSON, Desk, label

_LISTED = 10


def score(desk: Desk, known: Sequence[str], results: Sequence[Json]) -> Json:
    """Compare routes with known labels. One that names no route, such as "other", should go to a person."""
    labelled = [(text.strip(), result) for text, result in zip(known, results, strict=True) if label(text)]
    pairs = [
        (desk.route_called(text) or PERSON, "error" if result["error"] else result["route"])
        for text, result in labelled
    ]
    wrong = Counter(pair for pair in pairs if pair[0] != pair[1])
    right = len(pairs) - wrong.total()
    return {
        "scored": len(pairs),
        "right": right,
        "accuracy": round(right / len(pairs), 4) if pairs else None,
        "confusions": [
            {"expected": expected, "got": got, "count": count}
            for (expected, got), count in wrong.most_common(_LISTED)
        ],
        "unlabelled": len(known) - len(labelled),
        "unknown_labels": dict(Counter(text for text, _ in labelled if not desk.route_called(text))),
    }


def present(found: Json) -> list[str]:
    if not found["scored"]:
        return ["No row has a known route, so there is no score."]
    lines = [f"Accuracy: {found['accuracy']:.1%} ({found['right']:,} of {found['scored']:,})"]
    lines += ["Commonest confusions (known → chosen):"] * bool(found["confusions"])
    lines += [f"{each['count']:>7,}  {each['expected']} → {each['got']}" for each in found["confusions"]]
    if unknown := found["unknown_labels"]:
        listed = one_line(", ".join(f"{text} ({count:,})" for text, count in unknown.items()), 300)
        lines.append(f"These labels name no route, so they count as `{PERSON}`: {listed}")
    if found["unlabelled"]:
        lines.append(f"Not scored: {plural(found['unlabelled'], 'row')} with no known route.")
    if "learned" in found:
        lines.append(f"Added {plural(found['learned'], 'misrouted row')} to {found['examples']}.")
    return lines
