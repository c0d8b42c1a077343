"""Files from a request: the body itself, or the files of a form. Their names are never read."""

import asyncio
import tempfile
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, BinaryIO, cast

from fastapi import HTTPException, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, ValidationError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from polypflow.serving.settings import Limits

_BINARY = {"type": "string", "format": "binary"}


class Fields(BaseModel):
    """A route's options, from its form or its query."""

    model_config = ConfigDict(extra="forbid")

    @classmethod
    def openapi(cls, *, many_files: bool = False) -> dict[str, Any]:
        files = {"type": "array", "items": _BINARY} if many_files else _BINARY
        properties = {"file": files} | cls.model_json_schema()["properties"]
        form = {"type": "object", "properties": properties, "required": ["file"]}
        kinds = {"multipart/form-data": form, "application/octet-stream": _BINARY}
        content = {kind: {"schema": schema} for kind, schema in kinds.items()}
        return {"requestBody": {"required": True, "content": content}}


async def read_upload[Kind: Fields](
    request: Request, kind: type[Kind], limits: Limits
) -> tuple[list[bytes], Kind]:
    """In memory: a patient's picture is never written to a temporary file."""
    chunks = _bounded(request, limits.request_mib, limits.idle_s)
    if not _is_form(request):
        body = b"".join([chunk async for chunk in chunks])
        return [body] if body else [], _validated(kind, request, {})
    files, fields = await _parse_form(request, chunks, spool_bytes=0)
    return [file.read() for file in files], _validated(kind, request, fields)


@asynccontextmanager
async def spooled_upload[Kind: Fields](
    request: Request, kind: type[Kind], limits: Limits
) -> AsyncIterator[tuple[BinaryIO, Kind]]:
    """One file of any length, in a temporary file that has no name."""
    _validated(kind, request, {})
    chunks = _bounded(request, limits.video_mib, limits.idle_s)
    if _is_form(request):
        files, fields = await _parse_form(request, chunks, spool_bytes=1)
    else:
        files, fields = [cast(BinaryIO, tempfile.TemporaryFile())], {}  # noqa: SIM115
    try:
        async for chunk in chunks:
            await asyncio.to_thread(files[0].write, chunk)
        yield only(files, "video or image"), _validated(kind, request, fields)
    finally:
        for file in files:
            file.close()


def only(files: list[Any], what: str) -> Any:
    if len(files) != 1:
        raise HTTPException(422, f"Send one {what}, as the body or as a form's file.")
    return files[0]


def _is_form(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


async def _parse_form(
    request: Request, chunks: AsyncGenerator[bytes], spool_bytes: int
) -> tuple[list[BinaryIO], dict[str, str]]:
    """With `spool_bytes` 0, files stay in memory."""
    parser = MultiPartParser(request.headers, chunks)
    parser.spool_max_size = spool_bytes
    try:
        form = await parser.parse()
    except (MultiPartException, ValueError) as error:
        raise HTTPException(400, f"The form is malformed: {error}") from error
    files = [part.file for _, part in form.multi_items() if isinstance(part, UploadFile)]
    return files, {name: part for name, part in form.items() if isinstance(part, str)}


def _validated[Kind: Fields](kind: type[Kind], request: Request, fields: dict[str, str]) -> Kind:
    try:
        return kind.model_validate({**request.query_params, **fields})
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from error


async def _bounded(request: Request, most_mib: float, idle_s: float) -> AsyncGenerator[bytes]:
    too_large = HTTPException(413, f"The request is over {most_mib:g} MiB.")
    if int(request.headers.get("content-length", 0)) > most_mib * 2**20:
        raise too_large
    received, chunks = 0, request.stream()
    while True:
        try:
            async with asyncio.timeout(idle_s):
                chunk = await anext(chunks, None)
        except TimeoutError:
            raise HTTPException(408, f"Nothing arrived for {idle_s:g} s.") from None
        if chunk is None:
            return
        if (received := received + len(chunk)) > most_mib * 2**20:
            raise too_large
        yield chunk
