"""Drives graphs: the registry, settings, the gateway and the wiring of Context."""
