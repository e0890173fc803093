"""Finding what is relevant to a query, and what of it a model may be shown."""
