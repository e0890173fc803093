"""Help for models that are too weak to repair their own code."""
