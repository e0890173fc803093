"""How each provider is asked. Every module but `base` and `wrapped` imports a client library."""
