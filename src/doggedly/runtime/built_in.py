"""The built-in agents, listed without importing any, so that `doggedly --help` starts quickly."""

from typing import NamedTuple


class BuiltIn(NamedTuple):
    module: str
    """Holds its `AGENT`."""
    command: str
    """The module of `cli` that holds its command."""
    summary: str


JUDGE = "verify"
"""The agent that judges any commit. `apply` and `pr` run it on what they are about to deliver."""

BUILT_IN = {
    "verify": BuiltIn("agents.verify", "verify", "Judge anybody's change by its tests, with no model."),
    "build": BuiltIn("coding.build.agent", "agents", "Change a git repository, and prove it with tests."),
    "solve": BuiltIn("coding.solve.agent", "agents", "Plan, write, test and fix new code."),
    "research": BuiltIn("research.agent", "agents", "Write a report whose quotes are checked."),
    "triage": BuiltIn("desk.agent", "triage", "Route a ticket and answer it with tools."),
    "ask": BuiltIn("agents.ask", "agents", "Answer a question with a model and your tools."),
    "refine": BuiltIn("agents.refine", "agents", "Draft, critique and revise a text."),
}
