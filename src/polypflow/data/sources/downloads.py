"""Files over HTTPS: fetched again only when changed, and resumed where they broke off."""

import http.client
import re
import ssl
import time
import urllib.request
from pathlib import Path
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from pydantic import BaseModel

from polypflow import progress
from polypflow.data.sources.disk import announce, exclusively, require_room
from polypflow.errors import InputError, PolypflowError
from polypflow.files import atomic, hash_values

ATTEMPTS = 4
TIMEOUT_SECONDS = 30
NETWORK_ERRORS = (URLError, http.client.HTTPException, ConnectionError, TimeoutError, ssl.SSLError)
SIGNATURE = re.compile(
    r"x-amz-.*|x-goog-.*|awsaccesskeyid|googleaccessid|key-pair-id|policy|signature|expires"
    r"|sig|se|st|sk(oid|tid|t|e|s|v)",
    re.IGNORECASE,
)
"""Query parameters that differ between two signed links to the same file."""


class _Version(BaseModel):
    """What the server said of the file that we hold, whole or in part."""

    name: str
    etag: str | None
    modified: str | None


def without_secrets(source: str) -> str:
    """A source as it may be shown or recorded: with no password and no query string."""
    if "://" not in source or source.startswith("s3://"):
        return source
    return re.sub(r"(?<=://)[^/]*@", "", re.split(r"[?#]", source)[0])


def download(url: str, cache: Path) -> Path:
    shown = without_secrets(url)
    try:
        parts = urlsplit(url)
        if parts.username or not parts.hostname or parts.port == 0:
            raise ValueError
    except ValueError:
        raise InputError(
            f"Cannot fetch {shown}. Write https://HOST/PATH, with no user name or password."
        ) from None
    query = [pair for pair in parse_qsl(parts.query, True) if not SIGNATURE.fullmatch(pair[0])]
    home = cache / hash_values(shown, query)[:16]
    with exclusively(home, shown):
        for attempt in range(ATTEMPTS):
            try:
                return _transfer(url, home)
            except NETWORK_ERRORS as error:
                failure = _explained(error, shown)
            if isinstance(failure, InputError):
                break
            if attempt < ATTEMPTS - 1:
                time.sleep(0.25 * 2**attempt)
        raise failure


def _transfer(url: str, home: Path) -> Path:
    record, partial, folder = home / "version.json", home / "partial", home / "file"
    held = _Version.model_validate_json(record.read_bytes()) if record.exists() else None
    request = urllib.request.Request(
        quote(url, safe="%/:?#[]@!$&'()*+,;="), headers=_conditions(held, partial, folder)
    )
    try:
        response = urllib.request.build_opener(_HttpsOnly).open(request, timeout=TIMEOUT_SECONDS)
    except HTTPError as error:
        error.close()
        if error.code == 304 and held:
            return folder / held.name
        if error.code == 416 and partial.exists():
            partial.unlink()
            record.unlink()
            return _transfer(url, home)
        raise
    with response:
        if response.status != 206 or held is None:
            for old in folder.glob("*"):
                old.unlink()
            partial.write_bytes(b"")
            held = _Version(
                name=_file_name(url, response),
                etag=response.headers["ETag"],
                modified=response.headers["Last-Modified"],
            )
            with atomic(record) as draft:
                draft.write_text(held.model_dump_json())
        _append(response, partial, f"Downloading {without_secrets(url)}")
    folder.mkdir(exist_ok=True)
    return partial.replace(folder / held.name)


def _conditions(held: _Version | None, partial: Path, folder: Path) -> dict[str, str]:
    if held is None:
        return {}
    if (folder / held.name).exists():
        if held.etag:
            return {"If-None-Match": held.etag}
        return {"If-Modified-Since": held.modified} if held.modified else {}
    # A weak ETag does not promise the same bytes.
    validator = held.etag if held.etag and not held.etag.startswith("W/") else held.modified
    if validator and partial.exists():
        return {"Range": f"bytes={partial.stat().st_size}-", "If-Range": validator}
    return {}


def _append(response: http.client.HTTPResponse, partial: Path, action: str) -> None:
    size, done = response.length, 0
    if size:
        announce(action, size, 1, partial.parent)
    with partial.open("ab") as file:
        while block := response.read(2**20):
            done += file.write(block)
            if size:
                progress.advance("Downloading", done, size)
            else:  # The server gave no size, so the disk is watched as it fills.
                require_room(action, len(block), partial.parent)
    if size and done < size:
        raise ConnectionError("the connection broke off")


def _file_name(url: str, response: http.client.HTTPResponse) -> str:
    offered = response.headers.get_filename() or unquote(urlsplit(url).path)
    name = re.split(r"[/\\\0]", offered)[-1][-100:]
    return name if name.strip(".") else "download"


def _explained(error: Exception, shown: str) -> PolypflowError:
    """An InputError where trying again cannot help. Libraries' messages may quote the URL."""
    if isinstance(error, HTTPError):
        if error.code >= 500 or error.code in (408, 429):
            return PolypflowError(f"{shown} answered {error.code}. Try again later.")
        return InputError(
            f"{shown} answered {error.code}. Check the address, and that the link has not expired."
        )
    cause = error.reason if isinstance(error, URLError) else error
    if isinstance(cause, ssl.SSLCertVerificationError):
        return InputError(
            f"The certificate of {shown} is not trusted: {cause.verify_message}. "
            "If it is your own, name its authority's file in SSL_CERT_FILE."
        )
    reason = getattr(cause, "strerror", None) or "the connection broke off"
    return PolypflowError(f"Cannot download {shown}: {reason}. Check the network, and run again.")


class _HttpsOnly(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, request: urllib.request.Request, *details: Any) -> Any:
        if not details[-1].startswith("https://"):
            raise InputError(
                f"{without_secrets(request.full_url)} redirects to an unencrypted address. "
                "Download the file yourself if you trust it."
            )
        return super().redirect_request(request, *details)
