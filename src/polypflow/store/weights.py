"""Starting weights as local files. What cannot be had is an error, never a random start."""

from pathlib import Path

from polypflow.data.sources.fetching import fetch_file
from polypflow.errors import InputError, PolypflowError


def from_hub(repository: str, file: str = "model.safetensors", key: str = "model.weights") -> Path:
    """A copy that is already on this machine is used without asking the network."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(repository, file)
        if isinstance(cached, str):
            return Path(cached)
        return Path(hf_hub_download(repository, file))
    except Exception as error:  # The hub, its HTTP client and the disk each have their own.
        raise InputError(
            f"Cannot download the weights {repository} from Hugging Face. Check the name, or copy "
            f"its {file} here and pass --set {key}=FILE."
        ) from error


def from_source(source: str, cache: Path, key: str = "model.weights") -> Path:
    try:
        return fetch_file(source, cache)
    except PolypflowError as error:
        raise InputError(
            f"Cannot get the starting weights: {error}\n"
            f"Copy them to this machine and pass --set {key}=FILE."
        ) from error
