"""Artifacts, bundles, the registry and experiment tracking."""
