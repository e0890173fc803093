"""A Hugging Face model in this process. Only `network` imports torch."""
