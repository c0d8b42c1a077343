"""Pictures from a request: the body itself, or the files of a form."""

from collections.abc import AsyncGenerator
from typing import TypeVar

from fastapi import HTTPException, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, ValidationError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

Fields = TypeVar("Fields", bound=BaseModel)

MAX_BODY_BYTES = 64 * 2**20

_BINARY = {"type": "string", "format": "binary"}
OPENAPI_BODY = {
    "requestBody": {
        "required": True,
        "content": {
            "multipart/form-data": {"schema": {"type": "object", "properties": {"file": _BINARY}}},
            "application/octet-stream": {"schema": _BINARY},
        },
    }
}


class _InMemoryParser(MultiPartParser):
    spool_max_size = MAX_BODY_BYTES  # A patient's picture is never written to a temporary file.


class NoFields(BaseModel):
    model_config = ConfigDict(extra="forbid")


async def read_upload(request: Request, kind: type[Fields]) -> tuple[list[bytes], Fields]:
    """The files' contents, and the fields of the form and the query."""
    files, fields = await _read(request)
    try:
        return files, kind.model_validate({**request.query_params, **fields})
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from error


async def _read(request: Request) -> tuple[list[bytes], dict[str, str]]:
    if not request.headers.get("content-type", "").startswith("multipart/form-data"):
        body = b"".join([chunk async for chunk in _bounded(request)])
        return [body] if body else [], {}
    try:
        form = await _InMemoryParser(request.headers, _bounded(request)).parse()
    except (MultiPartException, ValueError) as error:
        raise HTTPException(400, f"The form is malformed: {error}") from error
    files = [await part.read() for _, part in form.multi_items() if isinstance(part, UploadFile)]
    return files, {name: part for name, part in form.items() if isinstance(part, str)}


async def _bounded(request: Request) -> AsyncGenerator[bytes, None]:
    too_large = HTTPException(413, f"The request is over {MAX_BODY_BYTES >> 20} MiB.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    received = 0
    async for chunk in request.stream():
        received += len(chunk)
        if received > MAX_BODY_BYTES:
            raise too_large
        yield chunk
