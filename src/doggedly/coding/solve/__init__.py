"""`solve`: plan, write, test and fix new code, with no repository."""
