"""The file of results, which several processes may append to, and the table made from it."""

import fcntl
import json
from contextlib import suppress

from doggedly.base.text import plural


def append(file, row):
    with file.open("ab+") as stream:
        fcntl.flock(stream, fcntl.LOCK_EX)
        stream.seek(0)
        torn = stream.read()[-1:] not in (b"", b"\n")
        stream.write(b"\n" * torn + json.dumps(row).encode() + b"\n")


def read(file, model, token_cap):
    """By tool and bug. The last result counts, and a line that a kill tore is as if never written."""
    rows = []
    for line in file.read_bytes().splitlines() if file.exists() else []:
        with suppress(ValueError):
            rows.append(json.loads(line))
    return {
        (row["tool"], row["bug"]): row
        for row in rows
        if (row["model"], row.get("token_cap")) == (model, token_cap)
    }


def describe(row):
    outcome = "restored" if row["restored"] else "fixed" if row["fixed"] else "not fixed"
    if row["claimed"] and not row["fixed"]:
        outcome = "FALSE SUCCESS"
    cost = f"{plural(row['calls'], 'call')}, {plural(row['spent'], 'token')}, {row['seconds']:.0f} s"
    return f"{outcome} ({row['ending']}, {cost})"


def report(results, tools, bugs):
    rows = {tool: [results[tool, bug.id] for bug in bugs if (tool, bug.id) in results] for tool in tools}
    rows = {tool: done for tool, done in rows.items() if done}
    if not rows:
        return "No results yet."
    each = [
        [
            bug.id,
            bug.mutation.kind,
            *(describe(results[tool, bug.id]) if (tool, bug.id) in results else "" for tool in rows),
        ]
        for bug in bugs
    ]
    totals = [_totals(done) for done in rows.values()]
    summary = [[label, *(column[label] for column in totals)] for label in totals[0]]
    return (
        f"{_table(['Bug', 'Kind', *rows], each)}\n\n{_table(['', *rows], summary)}\n\n"
        "A claim of success is the status `succeeded` for doggedly, and `Submitted` for mini-swe-agent."
    )


def _totals(rows):
    def share(test):
        count = sum(map(test, rows))
        return f"{count} of {len(rows)} ({count / len(rows):.0%})"

    def total(key):
        return f"{sum(row[key] for row in rows):,.0f}"

    return {
        "Fixed": share(lambda row: row["fixed"]),
        "Fixed, and the original code restored": share(lambda row: row["restored"]),
        "False successes": share(lambda row: row["claimed"] and not row["fixed"]),
        "Fixed, but not claimed": share(lambda row: row["fixed"] and not row["claimed"]),
        "Out of tokens": share(lambda row: row["ending"] == "out of tokens"),
        "Out of time": share(lambda row: row["ending"] == "out of time"),
        "Calls": total("calls"),
        "Tokens read": total("input_tokens"),
        "Tokens written": total("output_tokens"),
        "Tokens counted against the cap": total("spent"),
        "Seconds": total("seconds"),
    }


def _table(head, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows])
