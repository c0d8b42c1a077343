"""Export and fast inference."""
