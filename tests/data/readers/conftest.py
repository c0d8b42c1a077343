import json

import pytest


@pytest.fixture
def tree(tmp_path):
    """Make a folder of empty pictures, which readers never open, and of label files."""

    def make(*pictures, labels=None, name="my data"):
        root = tmp_path / name
        root.mkdir(parents=True, exist_ok=True)
        for relative, content in {**dict.fromkeys(pictures, ""), **(labels or {})}.items():
            path = root / relative
            path.parent.mkdir(parents=True, exist_ok=True)
            text = json.dumps(content) if isinstance(content, dict) else content
            path.write_bytes(text.encode() if isinstance(text, str) else text)
        return root

    return make
