"""The entry point that the command line, the HTTP server and Python programs share."""
