"""Images with a mask each: Kvasir-SEG, CVC, ETIS, PolypGen, BKAI and the like."""

from polypflow.data.readers.source import Source
from polypflow.data.readers.tree import Folder


def read_masks(source: Source) -> None:
    for mask in source.masks:
        if picture := source.picture_of(mask):
            if _is_bkai(mask.folder):
                source.state("BKAI", picture, mask, mask=mask.location, mask_kind="red-green")
            else:
                source.state("images and masks", picture, mask, mask=mask.location)


def _is_bkai(folder: Folder) -> bool:
    """By the release's own folder names, or by the set's name on a rearranged copy."""
    named = "/".join((folder.root.name, *folder.parts)).lower()
    return folder.path.endswith("/train_gt/train_gt") or "neopolyp" in named or "bkai" in named
