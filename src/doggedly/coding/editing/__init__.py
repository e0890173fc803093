"""Applying a model's edits to files, without changing a byte that they do not mean to change."""
