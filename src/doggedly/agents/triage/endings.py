"""The two tools with which a route lets go of a ticket."""

from collections.abc import Mapping

from doggedly.core.run import PRIORITIES, Json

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


def reroute(routes: Mapping[str, str]) -> Json:
    """`routes` describes the others. A large desk gives none, and the router finds one from the `need`."""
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
