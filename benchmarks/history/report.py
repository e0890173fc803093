"""The results of the history benchmark, for a person."""

from collections import Counter
from statistics import median
from textwrap import indent

from benchmarks.verifying import verdict
from doggedly.agents.verify import present
from doggedly.base.text import one_line, printable

VERDICTS = ("proven", "checked", "none", "failed", "error")
_CPU, _WALL = 0, 1
# Each figure's run and clock, its bound as times the suite plus seconds, and the shortest suite that counts.
_FIGURES = {
    "Cold": ("cold", _CPU, 2.5, 4, 0),
    "With the base stored": ("stored", _CPU, 1.5, 4, 0),
    "The same tree again": ("again", _CPU, 0, 1.5, 0),
    "--quick, on suites of 15 s or more": ("quick", _CPU, 0.3, 3, 15),
    "--quick, after another edit, on those": ("quick_again", _CPU, 0.3, 3, 15),
    "Wall time, cold": ("cold", _WALL, 1.5, 3, 0),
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
    for name, (run, clock, times, plus, shortest) in _FIGURES.items():
        pairs = [
            (each[run][clock], each["suite"][clock]) for each in timed if each["suite"][clock] >= shortest
        ]
        if pairs:
            ours, suite = (median(side) for side in zip(*pairs, strict=True))
            shares = [seconds / (times * own + plus) for seconds, own in pairs]
            met, within = "met" if median(shares) <= 1 else "MISSED", sum(share <= 1 for share in shares)
            yield (
                f"    {name}: {ours:.1f} s beside the suite's {suite:.1f} s; {median(shares):.0%} of "
                f"{times} times plus {plus} s: {met} ({within} of {len(pairs)} within it)"
            )
