"""What the languages' folders are built from."""
