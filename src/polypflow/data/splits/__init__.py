"""Train, val and test, with each patient on one side for good."""
