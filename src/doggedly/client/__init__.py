"""The one door for the command line, HTTP and Python."""
