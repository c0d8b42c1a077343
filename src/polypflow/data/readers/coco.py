"""COCO's JSON: boxes, and outlines where they are polygons."""

import re
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, FiniteFloat, TypeAdapter

from polypflow.data.manifest import Lesion
from polypflow.data.readers.documents import Name, conform
from polypflow.data.readers.shapes import box_around
from polypflow.data.readers.source import Source, label_error
from polypflow.data.readers.tree import File

LAYOUT = "COCO"


def _id_as_text(value: object) -> object:
    """Tools write 7, 7.0 or "7", and not always the same way in both lists."""
    return str(value).removesuffix(".0") if isinstance(value, int | float) else value


_Id = Annotated[str, BeforeValidator(_id_as_text)]


class _Image(BaseModel):
    id: _Id
    file_name: str
    width: int | None = None
    height: int | None = None


class _Annotation(BaseModel):
    image_id: _Id
    category_id: _Id
    bbox: list[FiniteFloat] | None = None
    segmentation: list[list[FiniteFloat]] | list[FiniteFloat] | dict[str, Any] | None = None
    score: float | None = None


class _Category(BaseModel):
    id: _Id
    name: Name


class _Info(BaseModel):
    model_labelled: bool = False


class _Coco(BaseModel):
    images: list[_Image]
    annotations: list[_Annotation] = []
    categories: list[_Category] = []
    info: _Info | list[Any] | str | None = None


_COCO = TypeAdapter(_Coco)


def is_coco(document: dict[str, Any]) -> bool:
    return "images" in document and ("annotations" in document or "categories" in document)


def read_coco(source: Source, file: File, document: dict[str, Any]) -> None:
    coco = conform(file, document, _COCO, LAYOUT)
    lesions = _lesions_by_image(file, coco)
    source.declared_classes.update(category.name for category in coco.categories)
    all_by_model = isinstance(coco.info, _Info) and coco.info.model_labelled
    scored = {one.image_id for one in coco.annotations if one.score not in (None, 1)}
    folder = re.split(r"[_.-]", file.stem)[-1]  # instances_train2017 goes with train2017/
    for image in coco.images:
        picture = source.picture_named(image.file_name, file, within=folder)
        # A file without a single annotation is a test set whose labels were withheld.
        if picture and not coco.annotations:
            source.state(LAYOUT, picture, file)
        elif picture:
            source.mark(
                LAYOUT,
                picture,
                file,
                lesions[image.id],
                stated_size_wh=(image.width, image.height)
                if image.width and image.height
                else None,
                model_labelled=all_by_model or image.id in scored,
            )


def _lesions_by_image(file: File, coco: _Coco) -> dict[str, list[Lesion]]:
    lesions: dict[str, list[Lesion]] = {}
    for image in coco.images:
        if image.id in lesions:
            raise label_error(file, f"two images have the id {image.id}. Give each its own.")
        lesions[image.id] = []
    classes = {category.id: category.name for category in coco.categories}
    for index, annotation in enumerate(coco.annotations):
        where = f"annotations.{index}"
        if annotation.image_id not in lesions:
            raise label_error(file, f"{where}: no image has the id {annotation.image_id}. Add it.")
        if classes and annotation.category_id not in classes:
            message = f"{where}: no category has the id {annotation.category_id}. Add it."
            raise label_error(file, message)
        polygons = _polygons(annotation)
        if annotation.bbox and len(annotation.bbox) == 4:
            x, y, width, height = annotation.bbox
            box = (x, y, x + width, y + height)
        elif polygons and not annotation.bbox:
            box = box_around([value for polygon in polygons for value in polygon])
        else:
            raise label_error(file, f"{where}: write its bbox as [x, y, width, height].")
        # One piece of a lesion would not span its box.
        outline = tuple(polygons[0]) if len(polygons) == 1 else ()
        category = classes.get(annotation.category_id) or annotation.category_id
        lesions[annotation.image_id].append(Lesion(box, outline, category))
    return lesions


def _polygons(annotation: _Annotation) -> list[list[float]]:
    shape: Any = annotation.segmentation
    if not shape or isinstance(shape, dict):
        return []
    polygons = shape if isinstance(shape[0], list) else [shape]
    return [polygon for polygon in polygons if len(polygon) >= 6 and len(polygon) % 2 == 0]
