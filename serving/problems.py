"""Every error as an RFC 9457 problem document."""

from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from polypflow.errors import FormatError, InputError, LimitError, PolypflowError

MEDIA_TYPE = "application/problem+json"


class Problem(BaseModel):
    title: str
    status: int
    detail: str

    @classmethod
    def of(cls, status: int, detail: str) -> Problem:
        printable = detail.encode(errors="replace").decode()
        return cls(title=HTTPStatus(status).phrase, status=status, detail=printable)


OPENAPI_PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"description": text, "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}}
    for status, text in (("4XX", "Refused"), ("503", "A model or the store is unavailable"))
}


def problem(status: int, detail: str) -> JSONResponse:
    return JSONResponse(Problem.of(status, detail).model_dump(), status, media_type=MEDIA_TYPE)


def status_of(error: PolypflowError) -> int:
    kinds = {LimitError: 413, FormatError: 415, InputError: 422, PolypflowError: 503}
    return next(status for kind, status in kinds.items() if isinstance(error, kind))


def answer_errors_as_problems(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    async def refused(_: Request, error: HTTPException) -> JSONResponse:
        response = problem(error.status_code, error.detail)
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> JSONResponse:
        first = error.errors()[0]
        return problem(422, f"{'.'.join(map(str, first['loc']))}: {first['msg']}")

    @app.exception_handler(ClientDisconnect)
    async def abandoned(_: Request, error: ClientDisconnect) -> JSONResponse:
        return problem(400, "The upload was broken off.")

    @app.exception_handler(FileNotFoundError)
    async def deleted(_: Request, error: FileNotFoundError) -> JSONResponse:
        return problem(404, "There is no such file. It may just have been deleted.")

    @app.exception_handler(PolypflowError)
    async def explained(_: Request, error: PolypflowError) -> JSONResponse:
        return problem(status_of(error), str(error))

    @app.exception_handler(Exception)
    async def failed(_: Request, error: Exception) -> JSONResponse:
        return problem(500, "The server failed. Its log has the cause.")
