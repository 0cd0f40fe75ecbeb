"""What the model clients share: each provider's request format, and how its failures are read."""
