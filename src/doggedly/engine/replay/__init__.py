"""A run as one file, and running that file again."""
