"""`triage`: route a support ticket and answer it, all from a desk file."""
