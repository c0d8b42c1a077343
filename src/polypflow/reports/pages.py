"""Render a template to one HTML file that needs nothing beside it."""

import base64
from pathlib import Path

import cv2
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from polypflow.files import atomic

_TEMPLATES = Environment(
    loader=PackageLoader("polypflow.reports"),
    autoescape=select_autoescape(),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def write_page(template: str, path: Path, **values: object) -> Path:
    with atomic(path) as draft:
        draft.write_text(_TEMPLATES.get_template(template).render(values), encoding="utf-8")
    return path


def data_address(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def jpeg_address(rgb: np.ndarray) -> str:
    _, encoded = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])
    return data_address(encoded.tobytes(), "image/jpeg")
