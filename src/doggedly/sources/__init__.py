"""Documents, pages and search services."""
