"""Whatever the user names as data, as a local folder or file."""

from pathlib import Path

from polypflow.data.sources.archives import is_archive, unpack
from polypflow.data.sources.downloads import download, without_secrets
from polypflow.errors import InputError, PolypflowError

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".json", ".yaml", ".yml")
"""Files that name the images beside them."""


def fetch(source: str, cache: Path) -> Path:
    """A data set. Archives are unpacked, and a table in S3 brings the folder that holds it."""
    try:
        path = _localize(source, cache, with_neighbours=source.lower().endswith(TABLE_SUFFIXES))
        return unpack(path, cache / "archives") if path.is_file() and is_archive(path) else path
    except OSError as error:
        raise _explained(source, error) from error


def fetch_file(source: str, cache: Path) -> Path:
    """One file and no more, as it is: a table of splits, a suite, weights."""
    try:
        return _localize(source, cache, with_neighbours=False)
    except OSError as error:
        raise _explained(source, error) from error


def _localize(source: str, cache: Path, with_neighbours: bool) -> Path:
    if source.startswith("s3://"):
        from polypflow.data.sources.mirror import mirror

        return mirror(source, cache / "s3", with_neighbours)
    if source.startswith("https://"):
        return download(source, cache / "https")
    if "://" in source:
        raise InputError(
            f"Cannot fetch {without_secrets(source)}. Use a local path, s3:// or https://."
        )
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(f"{source} does not exist. Check the path.")
    return path


def _explained(source: str, error: OSError) -> PolypflowError:
    place = f" ({error.filename})" if error.filename else ""
    return PolypflowError(
        f"Cannot fetch {without_secrets(source)}: {error.strerror or error}{place}."
    )
