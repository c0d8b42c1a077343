"""Reads data in the layouts that it comes in. Nothing after the readers knows a format."""

from polypflow.data.readers.reading import read_sources

__all__ = ["read_sources"]
