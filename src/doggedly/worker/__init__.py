"""Runs driven from a Temporal queue."""
