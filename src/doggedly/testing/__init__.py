"""Helpers for testing graphs without a model."""

from doggedly.testing.scripted import ScriptedModel

__all__ = ["ScriptedModel"]
