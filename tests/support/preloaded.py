"""Imports what a run needs, once, for the processes of `forking`."""

import gc
from importlib import import_module

for name in (
    "doggedly.agents.build.graph",
    "doggedly.cli.build",
    "doggedly.cli.steer",
    "doggedly.engine.driver",
    "doggedly.engine.native.invoking",
    "doggedly.models.chat",
    "doggedly.models.dialects.ollama",
    "doggedly.runners",
    "doggedly.sandboxes.bubblewrap",
    "doggedly.workspace",
    "genai_prices.data",
    "langchain.agents",
    "langchain_openai",
    "langgraph.checkpoint.sqlite.aio",
):
    import_module(name)
gc.freeze()
