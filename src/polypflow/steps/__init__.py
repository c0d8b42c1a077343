"""What each pipeline step does, and when its result is reused."""
