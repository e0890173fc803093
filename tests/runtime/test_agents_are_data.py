"""What differs between agents is a field of Agent, so a new one changes nothing in shared code."""

import ast
import re
from pathlib import Path

import pytest

import doggedly
from doggedly.base.config import INPUTS
from doggedly.runtime.built_in import BUILT_IN
from doggedly.runtime.registry import Registry

SOURCE = Path(doggedly.__file__).parent
# The same word in another sense: the journal's key for a question, and an example in the API's description.
OTHER_SENSES = {("runtime/journal.py", "ask"), ("server/bodies.py", "ask")}
OWN_COMMANDS = {"demo", "main", *(agent.command for agent in BUILT_IN.values())}


def shared_files(pattern):
    """All but each agent's own command, the demo, which shows `build`, and migrations of agents' data."""
    for package in ("runtime", "server", "worker", "cli"):
        for path in sorted((SOURCE / package).rglob(pattern)):
            place = path.relative_to(SOURCE)
            if place.stem != "built_in" and place.parts[1].removesuffix(".py") not in {
                *OWN_COMMANDS,
                "migrations",
            }:
                yield place.as_posix(), path.read_text(encoding="utf-8")


def names_in(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Constant) and node.value in BUILT_IN:
            yield node.value


@pytest.mark.slow
def test_shared_code_names_no_agent():
    found = {(place, name) for place, source in shared_files("*.py") for name in names_in(source)}
    assert found <= OTHER_SENSES


def test_the_page_names_no_agent():
    quoted = re.compile(f'"({"|".join(BUILT_IN)})"')
    assert [place for place, source in shared_files("*.js") if quoted.search(source)] == []


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_agent_is_safe_to_serve_and_to_replay(name):
    agent = Registry().get(name)
    assert agent.open_inputs and agent.replay
    assert {*agent.open_inputs, *agent.operator_inputs, *agent.configurable} <= set(agent.input.model_fields)
    assert set(agent.configurable) <= set(INPUTS)
