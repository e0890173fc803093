"""Running a LangGraph graph that knows nothing of doggedly: its gates, its context and its model calls."""
