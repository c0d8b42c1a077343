"""Text, JSON, YAML and XML files, parsed within limits and with errors that name the line."""

import json
from typing import Annotated, Any
from xml.etree.ElementTree import Element, ParseError

import yaml
from defusedxml import DefusedXmlException, ElementTree
from pydantic import AfterValidator, TypeAdapter, ValidationError

from polypflow.data.readers.source import label_error
from polypflow.data.readers.tree import File
from polypflow.data.tables import read_text, tidy

MAX_YAML_BYTES = 2**20
MAX_YAML_ALIASES = 20
MAX_XML_BYTES = 2**26

Name = Annotated[str, AfterValidator(tidy)]


def read_lines(file: File) -> list[tuple[int, str]]:
    """The numbered lines that are neither blank nor comments."""
    lines = enumerate(map(str.strip, read_text(file.path).split("\n")), start=1)
    return [(number, text) for number, text in lines if text and not text.startswith("#")]


def load_json(file: File) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping = dict(pairs)
        if len(mapping) < len(pairs):
            repeated = next((key for key, value in pairs if mapping[key] != value), None)
            if repeated is not None:
                raise label_error(file, f"{repeated!r} has two different values. Keep one.")
        return mapping

    try:
        return json.loads(read_text(file.path), object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        raise label_error(
            file, f"not valid JSON ({error.msg}). Export it again.", error.lineno
        ) from error
    except (RecursionError, ValueError) as error:
        raise label_error(
            file, "too deeply nested, or a number is too long, for labels."
        ) from error


def load_yaml(file: File) -> Any:
    """Every value stays text, so that a class called `no` or `010` keeps its name."""
    text = read_text(file.path, MAX_YAML_BYTES)
    try:
        tokens = yaml.scan(text, yaml.BaseLoader)
        if sum(isinstance(token, yaml.AliasToken) for token in tokens) > MAX_YAML_ALIASES:
            raise label_error(file, f"over {MAX_YAML_ALIASES} aliases. Write the values out.")
        return yaml.load(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise label_error(file, f"not valid YAML ({error.problem}). Correct it.", line) from error
    except (yaml.YAMLError, RecursionError) as error:
        raise label_error(file, "not plain YAML. Write it again.") from error


def load_xml(file: File) -> Element:
    """The root element, with every tag in lower case and without its namespace."""
    try:
        with file.location.open("rb") as stream:
            content = stream.read(min(file.location.stat().st_size, MAX_XML_BYTES + 1))
        if len(content) > MAX_XML_BYTES:
            raise label_error(file, f"over {MAX_XML_BYTES >> 20} MiB. Write one XML file an image.")
        root = ElementTree.fromstring(content.lstrip(b" \t\r\n"))
    except DefusedXmlException as error:
        raise label_error(file, "XML entities are not read. Remove the DOCTYPE.") from error
    except (ParseError, LookupError, ValueError) as error:
        raise label_error(file, f"not valid XML ({error}). Export it again.") from error
    except OSError as error:
        raise label_error(file, f"cannot be read ({error.strerror}).") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    return root


def conform[Shape](file: File, document: Any, shape: TypeAdapter[Shape], layout: str) -> Shape:
    try:
        return shape.validate_python(document)
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False)[0]
        key = ".".join(map(str, first["loc"]))
        raise label_error(
            file, f"{key}: {first['msg']}, in {layout} labels. Correct it."
        ) from error
