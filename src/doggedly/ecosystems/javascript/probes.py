"""Coverage of Vue components under vue-jest, whose source maps are missing or wrong for most statements.

The transformer is given the component with a call before each asked statement, so no map is needed.
"""

import json
from collections import defaultdict

from doggedly.base.text import Json
from doggedly.ecosystems.common import coverage
from doggedly.ecosystems.common.runner import Job
from doggedly.ecosystems.common.tree import Node, edited

_LISTS = {"program", "statement_block", "switch_case", "switch_default"}
_BRANCHES = {"body", "consequence"}


def for_components(job: Job) -> Json:
    """Give each asked component's text, its text with probes, and the lines that have one."""
    found = {}
    for file in (file for file in job.cover if file.endswith(".vue")):
        tree, owners = coverage.statements(job, file) or (None, {})
        if tree is None:
            continue
        lines: defaultdict[Node, list[int]] = defaultdict(list)
        for line, node in owners.items():
            lines[node].append(line)
        edits, probed = [], []
        # Where two probes start at one place, the outer must come first.
        for node in sorted(lines, key=lambda node: -node.end):
            if inserted := _insertions(node, f"__doggedly({json.dumps(file)}, {lines[node]})"):
                edits += [(at, at, text) for at, text in inserted]
                probed += lines[node]
        # What ends at a place closes, from the inside out, before the next starts there.
        edits.sort(key=lambda edit: (edit[2] != ")", edit[2] != "}"))
        found[file] = {"source": tree.text.source, "text": edited(tree.text.source, edits), "lines": probed}
    return found


def _insertions(node: Node, probe: str) -> list[tuple[int, str]]:
    """Markup and a class's fields have no place for a probe."""
    statement = f"/* istanbul ignore next */ {probe};"  # or it would count in the project's own coverage
    if node.parent.type == "labeled_statement":  # `continue` needs the loop right after its label
        return _insertions(node.parent, probe)
    if node.type == "statement_block":
        return [(node.start + 1, statement)]
    if node.parent.type == "arrow_function":
        return [(node.start, f"({probe}, "), (node.end, ")")]
    if node.parent.type in _LISTS and node.type != "markup":
        return [(node.start, statement)]
    if node.parent.type == "else_clause" or node.field in _BRANCHES:
        return [(node.start, "{" + statement), (node.end, "}")]
    return []
