"""The one training loop and its Ray Train launcher."""
