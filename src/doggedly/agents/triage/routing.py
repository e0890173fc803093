"""Choosing a ticket's route: by resemblance to the examples, and by asking the router."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from langchain_core.messages import HumanMessage, SystemMessage
from pydantic import BaseModel

from doggedly.agents.triage.desk import PERSON, Desk, label
from doggedly.agents.triage.ranking import Match, Ranking
from doggedly.core import structured
from doggedly.core.context import Context
from doggedly.core.prompts import Prompts
from doggedly.core.text import clip, one_line

prompts = Prompts("doggedly.agents.triage")

_SMALL_DESK = 12
# The ranking is unsure when the runner-up scores this share of the leader, or the leader scores little.
_CLOSE = 0.85
_FAINT = 0.16
_EXAMPLE_CHARS = 120


class Choice(NamedTuple):
    route: str
    by: Literal["ranking", "router"]


class _Answer(BaseModel):
    route: str


class Router:
    def __init__(self, desk: Desk) -> None:
        self.desk = desk
        self.ranking = Ranking(
            {name: (f"{name} {route.description}", route.examples) for name, route in desk.routes.items()}
        )
        self._by_label = {label(name): name for name in desk.routes}

    async def choose(self, context: Context, ticket: str) -> Choice:
        """On a large desk the router overrules the ranking only by giving one answer twice.

        The second time the routes are listed backwards: a model that knows is not moved by that, and one
        that guesses usually is. When the ticket resembles nothing, the answer to beat is a person.
        """
        first, *rest = matches = self.ranking.rank(ticket)
        if first.score < self.desk.min_similarity:
            return Choice(PERSON, "ranking")
        if len(matches) <= _SMALL_DESK:
            return Choice(await self._ask(context, ticket, list(self.desk.routes)), "router")
        default = fallback(first)
        sure = default == first.route and rest[0].score < _CLOSE * first.score
        if not await self._worth_asking(context, sure=sure):
            return Choice(default, "ranking")
        shortlist = [match.route for match in matches[: self.desk.shortlist]]
        said = await self._ask(context, ticket, shortlist)
        if said == default or said == await self._ask(context, ticket, shortlist[::-1]):
            return Choice(said, "router")
        return Choice(default, "ranking")

    async def _worth_asking(self, context: Context, *, sure: bool) -> bool:
        """Among look-alike routes a small model spoils more than it mends, even when asked twice."""
        if self.desk.ask_router == "auto" and not sure:
            return not (await context.services.gateway.info("router")).weak
        return self.desk.ask_router == "always" or not sure

    def _line(self, name: str, ticket: str) -> str:
        """The route's description, and its example that is most like the ticket."""
        route = self.desk.routes[name]
        description = " ".join(route.description.split()) if label(route.description) != label(name) else ""
        line = f"{name}: {description}" if description else name
        if not route.examples:
            return line
        return f'{line}, as in: "{one_line(self.ranking.nearest(ticket, route.examples), _EXAMPLE_CHARS)}"'

    async def _ask(self, context: Context, ticket: str, names: Sequence[str]) -> str:
        """One call. Whatever is not a route's name means a person."""
        room = (await context.services.gateway.info("router")).prompt_chars
        routes = [self._line(name, ticket) for name in names]
        prompt = prompts("route", routes=routes, ticket=clip(ticket, min(12_000, room // 3)))
        messages = [SystemMessage(prompts("router")), HumanMessage(prompt)]
        schema = structured.portable_schema(_Answer) | {
            "title": "Route",
            "properties": {"route": {"type": "string", "enum": [*dict.fromkeys([*names, PERSON])]}},
        }
        reply = await context.services.gateway.call(
            "router",
            await context.services.records.extend(None, messages),
            task=context.task,
            tools=(),
            schema=schema,
            max_output=None,
            temperature=0,
        )
        try:
            said = structured.read(reply, _Answer).route
        except ValueError:
            said = reply.text if reply.finish == "stop" else ""
        return self._by_label.get(label(said), PERSON)


def fallback(leader: Match) -> str:
    """The route when the router adds nothing."""
    return leader.route if leader.score >= _FAINT else PERSON
