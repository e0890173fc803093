"""Every package that we import is declared, and the private names that we rely on still exist."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from operator import attrgetter
from pathlib import Path
from pkgutil import resolve_name

import pytest

ROOT = Path(__file__).parents[1]
# These run in the user's project, with its packages.
NOT_OURS = ("inside", "sample")


def normal(name):
    return re.sub(r"[-_.]+", "-", name).lower()


def imported():
    for path in (ROOT / "src").rglob("*.py"):
        if not set(NOT_OURS) & set(path.relative_to(ROOT).parts):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Import):
                    yield from (alias.name.partition(".")[0] for alias in node.names)
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    yield node.module.partition(".")[0]


@pytest.mark.slow
def test_every_imported_package_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [each for name, each in project["optional-dependencies"].items() if name not in ("test", "dev")]
    lines = [line for each in (project["dependencies"], *extras) for line in each]
    declared = {normal(re.match(r"[\w.-]+", line)[0]) for line in lines}
    # An extra that is not installed is known only by its name.
    providers = packages_distributions()
    modules = set(imported()) - sys.stdlib_module_names - {"doggedly"}
    missing = [
        name
        for name in modules
        if not declared & set(map(normal, providers.get(name, [name, f"python-{name}"])))
    ]
    assert sorted(missing) == []


@pytest.mark.slow_cases
@pytest.mark.parametrize(
    ("owner", "name"),
    [
        ("langchain_ollama:ChatOllama", "_acreate_chat_stream"),
        ("langchain_anthropic:ChatAnthropic", "_make_message_chunk_from_anthropic_event"),
        ("langchain_aws:ChatBedrockConverse", "_configure_streaming_for_resolved_model"),
        ("langchain_openai:ChatOpenAI", "_convert_chunk_to_generation_chunk"),
        ("langchain_openai:ChatOpenAI", "_create_chat_result"),
        ("langchain_openai:ChatOpenAI", "_get_request_payload"),
        ("langchain_openai:ChatOpenAI", "_use_responses_api"),
    ],
)
def test_a_private_name_still_exists(owner, name):
    """If an overridden method were renamed, ours would go unused without a word."""
    assert callable(attrgetter(name)(resolve_name(owner)))


def test_checkpoints_still_name_their_next_nodes_as_we_read_them():
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, StateGraph
    from langgraph.types import Send

    from doggedly.runtime.storage import checkpoints
    from tests.support.graphs import State

    graph = StateGraph(State)
    for name in ("a", "b", "joined", "sent"):
        graph.add_node(name, lambda state: {})
    graph.add_edge(START, "a").add_edge(START, "b").add_edge(["a", "b"], "joined")
    graph.add_conditional_edges("joined", lambda state: [Send("sent", {})])
    saver, thread = InMemorySaver(), {"configurable": {"thread_id": "1"}}
    graph.compile(checkpointer=saver).invoke({}, thread)
    found = [sorted(checkpoints.next_nodes(point)) for point in saver.list(thread)]
    assert found[::-1] == [["__start__"], ["a", "b"], ["joined"], ["sent"], []]
