"""KFP components: a few lines each, calling the library."""
