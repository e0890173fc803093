"""How each provider is asked. A provider's module imports its client library."""
