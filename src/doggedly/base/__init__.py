"""Errors, text, files, secrets and settings, which every other package uses."""
