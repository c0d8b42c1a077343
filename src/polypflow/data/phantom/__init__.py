"""Generated data for the demo and the tests."""
