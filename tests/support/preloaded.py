"""Imports what a run needs, once, for the processes of `forking`."""

import gc
from importlib import import_module

for name in (
    "doggedly.coding.build.graph",
    "doggedly.cli.agents",
    "doggedly.cli.steer",
    "doggedly.runtime.driver",
    "doggedly.runtime.native.invoking",
    "doggedly.models.chat",
    "doggedly.models.dialects.ollama",
    "doggedly.testrun.session",
    "doggedly.sandbox.bubblewrap",
    "genai_prices.data",
    "langchain.agents",
    "langchain_openai",
    "langgraph.checkpoint.sqlite.aio",
):
    import_module(name)
gc.freeze()
