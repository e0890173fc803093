"""The built-in agents.

Each has a package here that holds its `AGENT`, and a module in `cli` that holds its command.
"""

JUDGE = "verify"
"""The agent that judges any commit. `apply` and `pr` run it on what they are about to deliver."""

# The summaries are for `doggedly --help`, which imports no agent.
BUILT_IN = {
    "verify": "Judge anybody's change by its tests, with no model.",
    "build": "Change a git repository, and prove it with tests.",
    "solve": "Plan, write, test and fix new code.",
    "research": "Write a report whose quotes are checked.",
    "triage": "Route a ticket and answer it with tools.",
    "ask": "Answer a question with a model and your tools.",
    "refine": "Draft, critique and revise a text.",
}
