"""The agents that write code, `build` and `solve`, with their roles' tools and the fix loop."""
