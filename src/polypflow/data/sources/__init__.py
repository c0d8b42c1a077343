"""Folders, archives, S3 and HTTPS, as local paths."""
