"""Looking after a workspace and its store: what to delete, and what is amiss."""
