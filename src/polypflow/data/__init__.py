"""From files as people have them to one manifest, checked and split."""
