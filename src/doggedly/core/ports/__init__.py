"""What graphs need from the world, as Protocols. The adapters implement them."""
