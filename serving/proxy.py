"""What Ray Serve's proxy does to a request before the API sees it."""

from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_SMALL_BYTES = 2 * 2**20


def middlewares() -> list[Middleware]:
    return [Middleware(WholeBodies)]


class WholeBodies:
    """Pass a small body on in one piece: each piece costs a call between two processes."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        length = Headers(scope=scope).get("content-length", "") if scope["type"] == "http" else ""

        async def receive_whole() -> Message:
            messages = [await receive()]
            while messages[-1].get("more_body"):
                messages.append(await receive())
            if messages[-1]["type"] != "http.request":
                return messages[-1]
            return {**messages[-1], "body": b"".join(one["body"] for one in messages)}

        is_small = length.isdecimal() and int(length) <= _SMALL_BYTES
        await self._app(scope, receive_whole if is_small else receive, send)
