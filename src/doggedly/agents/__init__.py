"""The small agents: `verify`, `ask` and `refine`."""
