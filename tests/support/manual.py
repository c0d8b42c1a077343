import re

from support.programs import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def commands_of(page):
    """The lines of its shell examples, joined where they go on, and without comments."""
    blocks = re.findall(r"^ *```sh\n(.*?)^ *```", page.read_text(), re.MULTILINE | re.DOTALL)
    text = re.sub(r"\\\n|\n(?= +\[)", " ", "".join(blocks))
    return [line for one in text.splitlines() if (line := one.partition(" # ")[0].strip())]
