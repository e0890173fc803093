"""The routes, by what a caller wants to do."""
