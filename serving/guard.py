"""Who may call: the bearer of a token or, where there is none, this machine's own programs."""

import hmac
import ipaddress
import os
import re
from collections.abc import Sequence
from urllib.parse import parse_qs

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from polypflow.errors import InputError
from polypflow.serving.problems import problem

TOKEN_VARIABLE = "POLYPFLOW_API_TOKEN"

_TOKEN = re.compile(r"[!-~]{16,}")
_PUBLIC = re.compile(r"/|/healthz|/readyz|/docs|/openapi\.json|/(web|docs-assets)/[\w.-]+")
"""None of these tells of a patient."""
_OWN_SOURCES = "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'"
_ANSWER_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def tokens_for(host: str) -> list[str]:
    """Several, with commas between, let one token replace another with no gap."""
    tokens = [token.strip() for token in os.environ.get(TOKEN_VARIABLE, "").split(",")]
    tokens = list(filter(None, tokens))
    advice = f"Set it, as in: export {TOKEN_VARIABLE}=$(openssl rand -hex 24)"
    if not all(map(_TOKEN.fullmatch, tokens)):
        raise InputError(f"A token needs 16 or more plain characters, and no spaces. {advice}")
    if not tokens and not is_loopback(host):
        raise InputError(f"Listening on {host} needs a token. {advice}")
    return tokens


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def signed(path: str, tokens: Sequence[str]) -> str:
    """An address that opens this one file, for the `<video>` and `<img>` that send no token."""
    return f"{path}?key={_key(path, tokens[0])}" if tokens else path


class Guard:
    """Middleware. It answers before any of a request's body is read."""

    def __init__(self, app: ASGIApp, tokens: Sequence[str]) -> None:
        self._app, self._tokens = app, tokens

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_ANSWER_HEADERS)
                if scope["path"] == "/":
                    headers["Content-Security-Policy"] = _OWN_SOURCES
            await send(message)

        check = self._check_token if self._tokens else _check_is_local
        if not (refusal := check(scope, Headers(scope=scope))):
            await self._app(scope, receive, send_with_headers)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await refusal(scope, receive, send_with_headers)

    def _check_token(self, scope: Scope, headers: Headers) -> Response | None:
        path = scope["path"]
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if _PUBLIC.fullmatch(path) or (scheme.lower() == "bearer" and _is_in(given, self._tokens)):
            return None
        key = parse_qs(scope["query_string"].decode("latin-1")).get("key", [""])[0]
        if scope.get("method") == "GET" and _is_in(key, [_key(path, t) for t in self._tokens]):
            return None
        refusal = problem(401, "Send the header `Authorization: Bearer TOKEN`.")
        refusal.headers["WWW-Authenticate"] = "Bearer"
        return refusal


def _check_is_local(scope: Scope, headers: Headers) -> Response | None:
    """A web site reaches loopback through the user's browser, which says where it came from."""
    host = headers.get("host", "")
    if not is_loopback(re.sub(r":\d+$", "", host).strip("[]").lower()):
        # Another name is a site's own, pointed at this machine.
        return problem(403, f"Call it as localhost, or start it with {TOKEN_VARIABLE} set.")
    is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site") or (
        headers.get("origin", f"http://{host}").partition("://")[2] != host
    )
    if is_foreign and not _PUBLIC.fullmatch(scope["path"]):
        return problem(403, "Other web sites may not call this server.")
    return None


def _is_in(given: str, secrets: Sequence[str]) -> bool:
    return any(hmac.compare_digest(given.strip().encode(), one.encode()) for one in secrets)


def _key(path: str, token: str) -> str:
    return hmac.new(token.encode(), path.encode(errors="replace"), "sha256").hexdigest()
