"""Routes, answers and hands over one ticket, alone or as a row of a batch."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial

from pydantic import BaseModel

from doggedly.base.text import Json, clip, one_line, storable
from doggedly.desk import checking
from doggedly.desk.desk import MAX_TICKET, PERSON, SMALL_DESK, Desk
from doggedly.desk.routing import Router, ask_for_json, prompts
from doggedly.desk.state import Case, Setup, TriageUpdate, updated
from doggedly.models import structured
from doggedly.runtime.context import Context
from doggedly.runtime.run import PRIORITIES, Handover, Priority
from doggedly.tools.answer import Answered
from doggedly.tools.answer import answer as answer_with_tools
from doggedly.tools.assistant import Extras, results_of
from doggedly.tools.loop import ActInput

PRIORITY_GUIDE = (
    "urgent: a legal threat, danger to a person, or fraud under way. high: an angry customer, lost money "
    "or a deadline. low: nothing depends on an answer. Otherwise normal."
)

HAND_OVER: Json = {
    "name": "hand_over",
    "description": (
        "Give the ticket to a member of staff. Use it when the customer asks for a person, threatens legal "
        "action or reports harm, and when they need something that neither you nor another route can do."
    ),
    "parameters": {
        "type": "object",
        "properties": {
            "reason": {
                "type": "string",
                "description": "For staff: what the customer needs, with any numbers.",
            },
            "priority": {"type": "string", "enum": list(PRIORITIES), "description": PRIORITY_GUIDE},
        },
        "required": ["reason"],
    },
}

_GAVE_UP = {"capped": "ran out of steps", "stuck": "kept repeating itself", "refused": "refused"}
_MAX_REROUTES = 3
_SUMMARY_CHARS = 2000


def reroute(routes: Mapping[str, str]) -> Json:
    """Build the `reroute` tool. A large desk lists no `routes`, and the router finds one from the `need`."""
    listed = "; ".join(f"{name}: {description}" for name, description in routes.items())
    argument: Json = (
        {"route": {"type": "string", "enum": list(routes), "description": listed}}
        if routes
        else {"need": {"type": "string", "description": "What the customer now wants, in their own words."}}
    )
    return {
        "name": "reroute",
        "description": "Pass the conversation on, when the customer wants what another route handles.",
        "parameters": {"type": "object", "properties": argument, "required": list(argument)},
    }


class _Summary(BaseModel):
    summary: str
    priority: Priority = "normal"


async def router(context: Context, setup: Setup) -> Router:
    """Return the desk's router, which is built once per drive because it indexes every example."""

    @asynccontextmanager
    async def opened() -> AsyncIterator[Router]:
        yield Router(Desk.model_validate_json(await context.services.records.get(setup["desk"])), setup)

    return await context.services.keep(f"desk:{setup['desk']}", opened)


async def route(context: Context, case: Case) -> TriageUpdate:
    """Choose a ticket's route. A reply to a ticket that no route took is routed with what came before."""
    text = clip("\n\n".join(filter(None, [case.get("unanswered"), case["ticket"]])), MAX_TICKET)
    words = f"{case['subject']}\n{text}".strip()
    chooser = await router(context, case)
    choice = await chooser.choose(context, words, _with_headers(case, text))
    summary = one_line(words, 200) if choice.route == PERSON else ""
    chosen = TriageUpdate(
        route=choice.route, routed_by=choice.by, for_staff=chooser.desk.hands_over(choice.route)
    )
    return chosen | {"reply": "", "answered_by": "", "summary": summary, "unanswered": text}


async def answer(context: Context, case: Case, *, about: str = "") -> TriageUpdate:
    """Let a route answer. With no sound answer it hands over, and the customer never sees what it wrote."""
    desk = (await router(context, case)).desk
    name = case["route"] if case.get("moving") else case.get("handler") or case["route"]
    case = case | {"handler": name, "tried": case.get("tried", []) if case.get("moving") else []}
    room = (await context.services.gateway.info("assistant")).prompt_chars
    unseen = await _unseen_messages(context, case)
    if len(unseen) > room // 2 or len(case["ticket"]) > MAX_TICKET:
        await context.services.journal.notice(f"{about}The ticket is so long that its middle was left out.")
    work = ActInput(
        role="assistant",
        system=prompts("assistant", desk=desk, name=name, route=desk.routes[name]),
        prompt=clip(unseen, room // 2),
        kit=desk.routes[name].kit(case["folder"]) | {"extras": _extras(desk, case)},
        max_steps=desk.max_steps,
        conversation=case.get("conversation") or None,
        about=about,
    )
    check = partial(checking.false_claims, context, desk, case)
    found = await answer_with_tools(context, work, said=case.get("transcript", ""), check=check)
    kept = _kept(case, found)
    return kept | await _conclude(context, desk, updated(case, kept), found)


async def hand_over(context: Context, case: Case) -> TriageUpdate:
    """Summarise a ticket for staff. A model or a recording that knows no priorities may give plain text."""
    room = (await context.services.gateway.info("summarizer")).prompt_chars
    text = await _unseen_messages(context, case)
    prompt = prompts("summary", ticket=clip(text, room // 2), priorities=PRIORITY_GUIDE)
    reply = await ask_for_json(context, "summarizer", prompt, structured.portable_schema(_Summary))
    found = _Summary(summary=reply.text if reply.finish == "stop" else "")
    with suppress(ValueError):
        found = structured.read(reply, _Summary)
    summary = storable(found.summary.strip()) or one_line(text, 200)
    desk = (await router(context, case)).desk
    return _for_staff(desk, case["route"], summary, found.priority) | {"route": case["route"]}


async def queue(context: Context, case: Case, row: int | None = None) -> None:
    """Put a handed-over ticket in the staff's queue, unless the run only drafts or routes."""
    priority = next((each for each in PRIORITIES if each == case.get("priority")), None)
    if priority and not (case["draft"] or case["route_only"]):
        handover = Handover(reason=case["summary"], priority=priority, ticket=brief(case), row=row)
        await context.services.journal.hand_over(handover)


def brief(case: Case) -> str:
    return clip(_with_headers(case, case["ticket"]), _SUMMARY_CHARS)


def _with_headers(case: Case, text: str) -> str:
    """The text under the ticket's subject and fields, as in an email."""
    lines = {"subject": case["subject"], **case["fields"]}
    head = [
        f"{name.replace('_', ' ').capitalize()}: {one_line(value, 2000)}"
        for name, value in lines.items()
        if value
    ]
    return "\n".join([*head, "", text]).strip()


async def _unseen_messages(context: Context, case: Case) -> str:
    """Return the messages that the route has not seen. One that takes over also gets the earlier turns."""
    if case.get("conversation"):
        return prompts("ticket", earlier=case.get("staff_said"), results=[], message=case["ticket"])
    if not (case.get("moving") or case.get("staff_said") or case.get("succeeded")):
        return _with_headers(case, case.get("unanswered") or case["ticket"])
    results = await results_of(context, case.get("results"))
    return _with_headers(
        case, prompts("ticket", earlier=case.get("transcript"), results=results, message=case["ticket"])
    )


def _extras(desk: Desk, case: Case) -> Extras:
    name, fields = case["handler"], case["fields"]
    others = {key: one_line(each.description or each.examples[0]) for key, each in desk.routes.items()}
    others = {key: description for key, description in others.items() if key not in (name, PERSON)}
    moves = [reroute(others if len(others) < SMALL_DESK else {})] if others else []
    return Extras(
        docs=desk.documents(name, case["folder"]),
        public=True,
        trusted={argument: fields.get(field) for argument, field in desk.trusted.items()},
        draft=case["draft"],
        endings=[HAND_OVER, *moves],
        results=case.get("results", ""),
    )


def _kept(case: Case, found: Answered) -> TriageUpdate:
    kept = TriageUpdate(
        handler=case["handler"],
        conversation=found.done["conversation"],
        unanswered="",
        staff_said="",
        succeeded=sorted({*case.get("succeeded", ()), *found.succeeded} - {found.done["ended_by"] or ""}),
        results=found.done["kit"].get("extras", {}).get("results", ""),
        tried=case["tried"],
        moving=False,
    )
    if case["draft"]:
        kept["would_run"] = [result["call"] for result in found.results if result["effect"]]
    return kept


async def _conclude(context: Context, desk: Desk, case: Case, found: Answered) -> TriageUpdate:
    name, done = case["handler"], found.done
    effects = [each["call"] for each in found.results if each["effect"] and not case["draft"]]
    so_far = f" Done so far: {'; '.join(effects)}." if effects else ""
    if done["outcome"] == "ended" and "reason" in done["arguments"]:
        given = done["arguments"]
        return _for_staff(desk, name, f"{given['reason']}{so_far}", given.get("priority", "normal"))
    if done["outcome"] == "ended":
        return await _pass_on(context, desk, case, done["arguments"])
    if done["outcome"] != "answered":
        why = f"The route `{name}` {_GAVE_UP[str(done['outcome'])]}. {done['answer']}"
    elif found.problems:
        why = f"The reply of `{name}` was held back twice. {' '.join(found.problems)}"
    elif await _ignores_a_request_for_a_person(context, desk, case, found):
        why = f"The customer asks for a person. The route `{name}` would have answered: {done['answer']}"
    else:
        answered = TriageUpdate(
            route=name, reply=done["answer"], answered_by="assistant", quotes=found.quotes
        )
        return answered | {"summary": "", "priority": ""}
    return _for_staff(desk, name, f"{why}{so_far}", "normal")


async def _ignores_a_request_for_a_person(context: Context, desk: Desk, case: Case, found: Answered) -> bool:
    """Tell whether a follow-up, which no router saw, asked for a person and was not passed on or acted on."""
    if not (case.get("transcript") and checking.asks_for_a_person(case["ticket"])):
        return False
    return not case["tried"] and (await checking.effects_of(context, desk, case)).keys().isdisjoint(
        found.succeeded
    )


async def _pass_on(context: Context, desk: Desk, case: Case, arguments: Json) -> TriageUpdate:
    tried = [*case["tried"], case["handler"]]
    if not (target := arguments.get("route")):
        target = (
            await (await router(context, case)).choose(context, arguments["need"], arguments["need"])
        ).route
    if target in tried or len(tried) > _MAX_REROUTES:
        why = f"No route would take it: {' → '.join([*tried, target])}. {one_line(case['ticket'], 300)}"
        return _for_staff(desk, case["handler"], why, "normal")
    chosen = TriageUpdate(route=target, routed_by="assistant", for_staff=desk.hands_over(target))
    if chosen["for_staff"]:
        chosen["unanswered"] = case["ticket"]
    return chosen | {"tried": tried, "moving": True, "handler": "", "conversation": ""}


def _for_staff(desk: Desk, name: str, summary: str, priority: Priority) -> TriageUpdate:
    """Build the update that hands a ticket over, with at least the route's own `priority`."""
    least = desk.routes[name].priority if name in desk.routes else None
    return TriageUpdate(
        route=PERSON,
        reply=desk.person_reply,
        answered_by="",
        summary=clip(summary, _SUMMARY_CHARS),
        priority=max(priority, least or priority, key=PRIORITIES.index),
        quotes=[],
        moving=False,
    )
