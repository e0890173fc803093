"""A run as one file: writing it, importing it and replaying it."""
