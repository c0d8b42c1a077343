"""Which files are stills, videos or DICOM. Importing this costs nothing."""

from pathlib import Path

IMAGE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})
VIDEO_SUFFIXES = frozenset(
    {".avi", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts", ".webm"}
)
DICOM_SUFFIXES = frozenset({".dcm", ".dicom"})


def has_dicom_signature(content: bytes) -> bool:
    return content[128:132] == b"DICM"


def is_dicom(path: Path) -> bool:
    """By suffix or, as PACS exports often have none or a UID for a name, by signature."""
    suffix = path.suffix.lower()
    if suffix in DICOM_SUFFIXES:
        return True
    if (suffix and not suffix[1:].isdigit()) or path.name.upper() == "DICOMDIR":
        return False
    try:
        with path.open("rb") as file:
            return has_dicom_signature(file.read(132))
    except OSError:
        return False


def is_video(path: Path) -> bool:
    """Multi-frame and MPEG DICOM files are videos too."""
    if is_dicom(path):
        from polypflow.data.media.dicom import holds_video

        return holds_video(path)
    return path.suffix.lower() in VIDEO_SUFFIXES
