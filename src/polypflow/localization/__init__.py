"""Localization from video-level labels: WSPolypNet, and the default localizer."""
