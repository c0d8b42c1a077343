"""polypflow installed as its users install it. Its dependencies are this environment's."""

import shutil
import subprocess

from support.commands import environment_in
from support.programs import ROOT


def install(folder, way):
    """From a `wheel` or a `git` address. Returns the new environment's `bin`."""
    source, python = folder / "source", environment_in(folder / "environment")
    for name in ("src", "components", "pipelines", "serving"):
        shutil.copytree(ROOT / name, source / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)

    def pip(verb, *arguments):
        offline = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation"]
        subprocess.run([python, "-m", "pip", verb, *offline, *arguments], check=True)

    if way == "wheel":
        pip("wheel", "--wheel-dir", folder, source)
        (package,) = folder.glob("*.whl")
    else:
        git = ["git", "-C", source, "-c", "user.name=tests", "-c", "user.email=tests@localhost"]
        for words in ("init -q", "add .", "commit -q --no-gpg-sign -m Source"):
            subprocess.run([*git, *words.split()], check=True)
        package = f"git+{source.as_uri()}"
    pip("install", "--ignore-installed", package)
    shutil.rmtree(source)
    where = "import polypflow.serving as it; print(it.__file__)"
    assert subprocess.check_output([python, "-Ic", where], text=True).startswith(str(folder))
    return python.parent
