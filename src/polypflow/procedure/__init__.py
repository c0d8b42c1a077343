"""A whole video: tracks, lesions and the summary."""
