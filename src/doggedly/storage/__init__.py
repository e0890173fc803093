"""Runs, events, the call ledger and checkpoints."""
