"""`create_agent`, with a tool that waits for a person."""

import os
from pathlib import Path

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware


def look_up(order: int) -> str:
    """Find an order."""
    return f"Order {order} cost 5."


def refund(order: int) -> str:
    """Refund an order."""
    with Path(os.environ["EFFECTS"]).open("a") as file:
        print(order, file=file)
    return "Refunded."


graph = create_agent(
    "openai:gpt-4.1", tools=[look_up, refund], middleware=[HumanInTheLoopMiddleware({"refund": True})]
)
