"""Readers, recognised by layout."""
