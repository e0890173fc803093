"""The figures, from one row for each problem."""


def share(part, whole):
    return f"{part} of {whole}" + (f" ({part / whole:.0%})" if whole else "")


def count(rows, key):
    return sum(bool(row.get(key)) for row in rows)


def run(rows):
    total, right, greedy = len(rows), count(rows, "right"), count(rows, "greedy")
    claimed = [row for row in rows if row["claimed"]]
    calls = [row["calls"] for row in rows] or [0]
    gained = sum(row["right"] and not row["greedy"] for row in rows)
    lines = [
        f"One greedy call is right: {share(greedy, total)}",
        f"solve is right: {share(right, total)}; it gains {gained} and loses {gained - right + greedy}",
        f"Ratio: {f'{right / greedy:.2f}' if greedy else 'none'} (target: at least 1.3)",
        f"Right, of those that say succeeded: {share(count(claimed, 'right'), len(claimed))} (target: 85%)",
        f"Right but not claimed: {right - count(claimed, 'right')}",
        f"Calls a problem: {sum(calls) / len(calls):.1f}, at most {max(calls)} (target: at most 12)",
    ]
    return lines + _parts([row for row in rows if "first" in row])


def _parts(rows):
    if not rows:
        return []
    lines = ["", "From the same replies:"]
    for author in ("examples", "model"):
        some = [row for row in rows if row["tests_by"] == author]
        lines.append(
            f"Tests by {author}, {len(some)} problems: the first version is right on {count(some, 'first')}, "
            f"the delivered one on {count(some, 'right')}, some version on {count(some, 'any')}"
        )
    passed = [row for row in rows if row["passing"] is not None]
    red = [row for row in rows if row["passing"] is None]
    excused = [row for row in rows if row["distrust"] is not None]
    return [
        *lines,
        "Without agreement, the first version that passes is right: "
        f"{share(count(passed, 'passing'), len(passed))}; with it: {count(passed, 'right')}",
        f"No version passes on {len(red)}: the best is right on {count(red, 'right')}, "
        f"the last on {count(red, 'last')}",
        "Dropping a model's tests that every version fails would add claims; right: "
        + share(count(excused, "distrust"), len(excused)),
    ]


def arms(rows):
    failed = [row for row in rows if "repaired" in row]
    return [
        f"A direct attempt is right: {share(count(rows, 'direct'), len(rows))}",
        f"An attempt after a plan is right: {share(count(rows, 'planned'), len(rows))}",
        *(
            f"Of the first attempts that fail an example, right when {arm} twice: "
            f"{share(count(failed, arm), len(failed))}; "
            f"replies that were the first attempt again: {sum(row[f'{arm} the same'] for row in failed)}"
            for arm in ("repaired", "resampled")
        ),
    ]
