"""What models may call."""
