"""Helpers for testing graphs without a model."""
