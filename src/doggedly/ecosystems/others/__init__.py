"""Languages whose tests doggedly can run, and whose source it cannot read."""
