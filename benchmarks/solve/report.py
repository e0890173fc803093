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
    return [
        f"One greedy call is right: {share(greedy, total)}",
        f"solve is right: {share(right, total)}; it gains {gained} and loses {gained - right + greedy}",
        f"Wrong answers: {total - right} against {total - greedy} (target: at most two thirds)",
        f"Right, of those that say succeeded: {share(count(claimed, 'right'), len(claimed))} (target: 90%)",
        f"Right but not claimed: {right - count(claimed, 'right')}",
        f"Calls a problem: {sum(calls) / len(calls):.1f}, at most {max(calls)}",
    ]
