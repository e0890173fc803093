"""Commits and work trees, in a private store beside the user's repository."""
