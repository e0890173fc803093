"""Choosing a ticket's route: by resemblance to the examples, and by asking the router."""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Literal, NamedTuple

from langchain_core.messages import HumanMessage, SystemMessage
from pydantic import BaseModel

from doggedly.base.errors import Broken
from doggedly.base.text import Json, clip, one_line
from doggedly.desk.desk import PERSON, SMALL_DESK, Desk, label
from doggedly.desk.ranking import Match, Ranking
from doggedly.desk.state import Setup
from doggedly.documents.document import NoEmbeddings
from doggedly.models import structured
from doggedly.models.model import Reply
from doggedly.runtime.context import Context
from doggedly.runtime.prompts import Prompts

if TYPE_CHECKING:
    from doggedly.desk.meaning import MeaningRanking

prompts = Prompts("doggedly.desk")

# The ranking is unsure when the runner-up scores this share of the leader, or is little like the ticket.
_CLOSE = 0.85
_FAINT_BY_WORDS = 0.16
_FAINT_BY_MEANING = 0.33
_EXAMPLE_CHARS = 120


class Choice(NamedTuple):
    route: str
    by: Literal["ranking", "router"]


class _Answer(BaseModel):
    route: str


class Router:
    def __init__(self, desk: Desk, setup: Setup) -> None:
        self.desk = desk
        self._by_meaning = setup["by_meaning"]
        self._asks = _asks(desk, setup)
        self.ranking = Ranking(
            {name: (f"{name} {route.description}", route.examples) for name, route in desk.routes.items()}
        )

    async def rank(self, context: Context, words: str) -> list[Match]:
        by_words = self.ranking.rank(words)
        if not self._by_meaning:
            return by_words
        try:
            (vector,) = await context.services.sources.embed([words])
        except NoEmbeddings as error:
            raise Broken(
                f"This run ranks its routes by meaning, which is not possible here. {error}"
            ) from None
        return (await self._meaning(context)).rank(vector, by_words)

    def fallback(self, leader: Match) -> str:
        """The route when the router adds nothing."""
        faint = _FAINT_BY_MEANING if self._by_meaning else _FAINT_BY_WORDS
        return leader.route if leader.similarity >= faint else PERSON

    async def choose(self, context: Context, words: str, ticket: str) -> Choice:
        """Choose a route. The ranking reads the customer's `words`, and the router the whole `ticket`.

        On a large desk the router overrules the ranking only by giving one answer twice. The second time the
        routes are listed backwards: a model that knows is not moved by that, and one that guesses usually is.
        When the ticket resembles nothing, the answer to beat is a person.
        """
        first, *rest = matches = await self.rank(context, words)
        if first.similarity < self.desk.min_similarity:
            return Choice(PERSON, "ranking")
        default = self.fallback(first)
        if not self._asks:
            return Choice(default, "ranking")
        if len(matches) <= SMALL_DESK:
            return Choice(await self._ask(context, ticket, list(self.desk.routes)), "router")
        sure = default == first.route and rest[0].score < _CLOSE * first.score
        if not await self._worth_asking(context, sure=sure):
            return Choice(default, "ranking")
        shortlist = [match.route for match in matches[: self.desk.shortlist]]
        said = await self._ask(context, ticket, shortlist)
        if said == default or said == await self._ask(context, ticket, shortlist[::-1]):
            return Choice(said, "router")
        return Choice(default, "ranking")

    async def _meaning(self, context: Context) -> MeaningRanking:
        from doggedly.desk.meaning import open_ranking

        texts = {
            name: [f"{name.replace('_', ' ')} {route.description}".strip(), *route.examples]
            for name, route in self.desk.routes.items()
        }

        @asynccontextmanager
        async def opened() -> AsyncIterator[MeaningRanking]:
            yield await open_ranking(context, texts)

        return await context.services.keep("triage:meaning", opened)

    async def _worth_asking(self, context: Context, *, sure: bool) -> bool:
        """Decide whether to ask. A small model confuses similar routes more, even if asked twice."""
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
        """Ask the router once. Any reply that is not a route's name sends the ticket to a person."""
        room = (await context.services.gateway.info("router")).prompt_chars
        routes = [self._line(name, ticket) for name in names]
        prompt = prompts("route", routes=routes, ticket=clip(ticket, min(12_000, room // 3)))
        schema = structured.portable_schema(_Answer) | {
            "title": "Route",
            "properties": {"route": {"type": "string", "enum": [*dict.fromkeys([*names, PERSON])]}},
        }
        reply = await ask_for_json(context, "router", prompt, schema, system=prompts("router"))
        try:
            said = structured.read(reply, _Answer).route
        except ValueError:
            said = reply.text if reply.finish == "stop" else ""
        return self.desk.route_called(said) or PERSON


def relies_on_ranking(desk: Desk, setup: Setup) -> bool:
    return len(desk.routes) > SMALL_DESK or desk.min_similarity > 0 or not _asks(desk, setup)


def _asks(desk: Desk, setup: Setup) -> bool:
    return not setup["no_router"] and desk.ask_router != "never"


async def ask_for_json(context: Context, role: str, prompt: str, schema: Json, *, system: str = "") -> Reply:
    """Ask for JSON with no second try, for callers that can make do with plain text."""
    messages = [*([SystemMessage(system)] if system else []), HumanMessage(prompt)]
    conversation = await context.services.records.extend(None, messages)
    return await context.services.gateway.call(
        role, conversation, task=context.task, tools=(), schema=schema, max_output=None, temperature=0
    )
