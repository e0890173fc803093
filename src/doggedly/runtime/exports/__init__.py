"""A run as one file: writing it, and replaying it."""
