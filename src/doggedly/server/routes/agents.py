"""What can be started here, with which input, and each agent's graph."""

import asyncio
from typing import Any

from fastapi import APIRouter

from doggedly.core.agent import Agent
from doggedly.core.errors import DoggedlyError
from doggedly.core.run import Json
from doggedly.engine.registry import graph_of
from doggedly.server.bodies import FOR_THE_PAGE
from doggedly.server.errors import AsciiJson, Missing
from doggedly.server.policy import LIMITS, Policy
from doggedly.server.service import Served

router = APIRouter(prefix="/api/agents", tags=["agents"])


@router.get("", response_model=Json)
async def list_agents(service: Served) -> AsciiJson:
    """The agents with the JSON Schema of what callers may give them, the models, and the largest budget."""
    policy = service.policy
    agents = [
        {
            "name": name,
            "reference": offer.reference,
            "description": offer.agent.description,
            "input": _input_schema(policy, name),
            "converses": offer.agent.reply is not None,
            "speaks": offer.agent.message is not None,
            "steerable": offer.agent.steerable,
            "helpdesk": offer.agent.helpdesk is not None,
            "delivers": offer.agent.delivers,
            "renders": offer.agent.render is not None,
            "unavailable": policy.unavailable(name),
        }
        for name, offer in policy.offers.items()
    ]
    budget = zip(("calls", "tokens", "usd", "seconds"), LIMITS, strict=True)
    limits = {name: getattr(policy.resolved, limit) for name, limit in budget}
    return AsciiJson({"agents": agents, "models": policy.model_choices, "budget": limits})


def _input_schema(policy: Policy, name: str) -> Json | None:
    model, allowed = policy.offers[name].agent.input, policy.open_fields(name)
    if model is None:
        return None
    schema = model.model_json_schema()
    if allowed is None:
        return schema
    fields = {key: schema["properties"][key] for key in allowed if key in schema["properties"]}
    offered = {"repo": policy.repositories, "docs": policy.folders, "search": [policy.search]}
    for key in offered.keys() & fields.keys():
        fields[key] = fields[key] | {"examples": [str(each) for each in offered[key] if each]}
        if not fields[key]["examples"]:
            del fields[key]
    required = [key for key in schema.get("required", ()) if key in fields]
    return {"type": "object", "properties": fields, "required": required, "additionalProperties": False}


@router.get("/{name}/graph", response_model=list[Json], openapi_extra=FOR_THE_PAGE)
async def graph(name: str, service: Served) -> AsciiJson:
    """The `nodes` and `edges` of the agent's graph, then of each subgraph, with the `path` that holds it."""
    try:
        _, offer = service.policy.find(name)
    except DoggedlyError as error:
        raise Missing(str(error)) from None
    return AsciiJson(await asyncio.to_thread(_drawings, offer.agent))


def _drawings(agent: Agent) -> list[Json]:
    compiled = graph_of(agent)
    inner = [_drawing(path.split("|"), each) for path, each in compiled.get_subgraphs(recurse=True)]
    called = agent.subgraphs() if agent.subgraphs else {}
    inner += [_drawing([node], each.compile()) for node, each in called.items()]
    return [_drawing([], compiled), *inner]


def _drawing(path: list[str], compiled: Any) -> Json:
    drawn = compiled.get_graph()
    edges = [
        {"from": edge.source, "to": edge.target, "conditional": edge.conditional} for edge in drawn.edges
    ]
    return {"path": path, "nodes": list(drawn.nodes), "edges": edges}
