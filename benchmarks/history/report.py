"""The results of the history benchmark, for a person."""

from collections import Counter
from statistics import median
from textwrap import indent

from benchmarks.verifying import Cost, verdict
from doggedly.agents.verify import present
from doggedly.base.text import one_line, printable

VERDICTS = ("proven", "checked", "none", "failed", "error")
# Each figure, from a commit's costs, with its bound as (times the suite, plus seconds).
_FIGURES = {
    "Warm, without coverage and mutants": (lambda cost: cost["warm"], (2.5, 2)),
    "Added by coverage and mutants": (lambda cost: cost["full"] - cost["warm"], (2, 5)),
    "Cold, without coverage and mutants": (lambda cost: cost["cold"], None),
}


def report(rows):
    return printable("\n".join([*_below_proven(rows), *_counts(rows), "", *_costs(rows)]))


def title(row):
    return f"{row['project']} {row['commit'][:10]} {verdict(row):8}{one_line(row['subject'], 70)}"


def _below_proven(rows):
    for row in rows:
        if verdict(row) != "proven":
            reasons = present(row["output"]) if row["output"] else row["reason"]
            if row.get("suite_exit_code"):
                reasons += f"\nThe project's own command exits with {row['suite_exit_code']} on this commit."
            yield f"{title(row)}\n{indent(reasons, '    ')}\n"


def _counts(rows):
    projects = dict.fromkeys(row["project"] for row in rows)
    groups = {name: [row for row in rows if row["project"] == name] for name in projects}
    yield f"{'':20}{'commits':>9}" + "".join(f"{name:>9}" for name in VERDICTS)
    for name, group in [*groups.items(), (f"all {len(groups)}", rows)]:
        counts = Counter(map(verdict, group))
        yield f"{name:20}{len(group):9}" + "".join(f"{counts[each]:9}" for each in VERDICTS)
    turned = [row for row in rows if row["output"] and row["output"]["red_to_green"]]
    proven = sum(verdict(row) == "proven" for row in turned)
    share = f" ({proven / len(turned):.0%}; the target is 80%)" if turned else ""
    yield f"\nOf {len(turned)} commits with a red-to-green test, {proven} are proven{share}."


def _costs(rows):
    # A suite that fails may have stopped early, and would be no fair measure.
    timed = [row["costs"] for row in rows if row.get("suite_exit_code") == 0]
    yield f"Costs are medians over {len(timed)} of {len(rows)} commits: timed, and with a suite that passes."
    for clock, label in enumerate(("CPU", "Wall") if timed else ()):
        costs = [{name: Cost(*cost)[clock] for name, cost in each.items()} for each in timed]
        yield f"{label}: the project's own suite takes {median(cost['suite'] for cost in costs):.1f} s"
        for name, (seconds, bound) in _FIGURES.items():
            ratio = median(seconds(cost) / cost["suite"] for cost in costs)
            line = f"    {name}: {median(map(seconds, costs)):.1f} s, {ratio:.1f} times the suite"
            if bound:
                times, plus = bound
                shares = [seconds(cost) / (times * cost["suite"] + plus) for cost in costs]
                met = "met" if median(shares) <= 1 else "MISSED"
                within = sum(share <= 1 for share in shares)
                line += f"; {median(shares):.0%} of {times} times plus {plus} s: {met} ({within} within it)"
            yield line
