"""Deciding what test runs show about a change. It knows nothing of models, roles or attempts."""
