"""Pascal VOC, as REAL-Colon and KUMC use it: an XML file that is named after its image."""

from xml.etree.ElementTree import Element

from polypflow.data.manifest import Lesion
from polypflow.data.readers.documents import load_xml
from polypflow.data.readers.shapes import box_of, numbers
from polypflow.data.readers.source import Source, label_error
from polypflow.data.readers.tree import File
from polypflow.data.tables import tidy

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read_voc(source: Source, file: File) -> None:
    root = load_xml(file)
    if root.tag != "annotation":
        source.note_unread(file, f"{file.path} starts with <{root.tag}>, so it is not Pascal VOC.")
    # The `filename` and `path` tags go stale when frames are renamed, so they are not read.
    elif picture := source.picture_of(file):
        lesions = [_lesion(file, element) for element in root.iter("object")]
        if not lesions and root.find(".//bndbox") is not None:
            raise label_error(file, "a <bndbox> is in no <object>. Put it in one.")
        sides = [_text(root, f"size/{side}") or "0" for side in ("width", "height")]
        width, height = map(int, numbers(sides, file))
        size_wh = (width, height) if width and height else None
        source.mark("Pascal VOC", picture, file, lesions, stated_size_wh=size_wh)


def _lesion(file: File, element: Element) -> Lesion:
    corners = [_text(element, f"bndbox/{corner}") for corner in _CORNERS]
    if "" in corners:
        raise label_error(file, f"an <object> has no <{_CORNERS[corners.index('')]}>. Add it.")
    return Lesion(
        box_of(corners, file),
        category=_text(element, "name") or None,
        lesion_id=_text(element, "unique_id") or None,
    )


def _text(element: Element, path: str) -> str:
    return tidy(element.findtext(path, ""))
