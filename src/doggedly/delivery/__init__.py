"""Delivering a run's branch: `apply`, `pr`, and the user's git hooks."""
