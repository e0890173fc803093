"""The types and Protocols that every other layer shares."""
