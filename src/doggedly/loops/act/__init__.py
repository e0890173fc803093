"""The model-and-tools loop that `ask`, `triage` and the squad's coder share."""
