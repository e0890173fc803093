"""Running any agent durably: its `Context`, the engine that drives it, the client and the storage."""
