import hashlib
import io
import shutil
import ssl
import subprocess
import threading
import traceback
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from polypflow import progress
from polypflow.data.sources import downloads
from polypflow.data.sources.fetching import fetch
from polypflow.errors import InputError, PolypflowError
from support.needs import need

pytestmark = pytest.mark.slow
SIGNED = "?X-Amz-Signature=hunter2"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site, body = self.server, self.server.body
        name, value = site.validator or ("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
        headers = {name: value} | site.headers
        if site.status:
            status, body = site.status, b""
        elif value in (self.headers["If-None-Match"], self.headers["If-Modified-Since"]):
            status, body = 304, b""
        elif self.headers["If-Range"] == value:
            status, body = 206, body[int(self.headers["Range"].removeprefix("bytes=")[:-1]) :]
        else:
            status = 200
        site.answers.append(status)
        self.send_response(status)
        for header in (headers | {"Content-Length": len(body)}).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body[: site.most_bytes])

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    need(shutil.which("openssl"), "openssl")
    path = tmp_path_factory.mktemp("tls") / "site.pem"
    request = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
        "-addext subjectAltName=IP:127.0.0.1 -keyout - -out -"
    )
    path.write_bytes(subprocess.check_output(request.split(), stderr=subprocess.DEVNULL))
    return path


@pytest.fixture
def site(certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.url = f"https://127.0.0.1:{server.server_port}"
        server.body, server.headers, server.answers = b"0123456789", {}, []
        server.status = server.validator = server.most_bytes = None
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("validator", [None, ("Last-Modified", "Mon, 01 Jan 2024 00:00:00 GMT")])
def test_downloads_again_only_when_changed(site, tmp_path, validator):
    site.validator, said = validator, []
    with progress.listening(said.append):
        path = fetch(f"{site.url}/my clip.mp4{SIGNED}", tmp_path)
    assert fetch(f"{site.url}/my clip.mp4{SIGNED}-renewed", tmp_path) == path
    site.body, site.validator = b"new", None
    assert fetch(f"{site.url}/my clip.mp4", tmp_path) == path
    assert (path.name, path.read_bytes(), site.answers) == ("my clip.mp4", b"new", [200, 304, 200])
    assert "needs 10 bytes" in said[0].label
    assert "hunter2" not in f"{said}{path}"


def test_other_queries_name_other_files(site, tmp_path):
    assert fetch(f"{site.url}/get?id=1", tmp_path) != fetch(f"{site.url}/get?id=2", tmp_path)


def test_a_broken_download_goes_on(site, tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "ATTEMPTS", 2)
    site.most_bytes = 4
    with pytest.raises(PolypflowError, match="broke off"):
        fetch(f"{site.url}/clip.mp4", tmp_path)
    assert fetch(f"{site.url}/clip.mp4", tmp_path).read_bytes() == site.body
    assert site.answers == [200, 206, 206]


def test_the_server_names_the_archive_but_not_its_place(site, tmp_path):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("a.jpg", b"a")
    site.body = buffer.getvalue()
    site.headers = {"Content-Disposition": 'attachment; filename="../../../../set.zip"'}
    assert (fetch(f"{site.url}/get", tmp_path / "cache") / "a.jpg").read_bytes() == b"a"
    assert [path.name for path in tmp_path.iterdir()] == ["cache"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("expired", "answered 403"),
        ("downgrade", "unencrypted"),
        ("untrusted", "SSL_CERT_FILE"),
        ("plain", "s3:// or https://"),
        ("password", "no user name or password"),
    ],
)
def test_refusals_keep_the_signature_secret(site, tmp_path, monkeypatch, fault, message):
    plain = site.url.replace("https", "http")
    urls = {"plain": plain, "password": site.url.replace("//", "//me:hunter2@")}
    site.status = {"expired": 403, "downgrade": 302}.get(fault)
    site.headers = {"Location": f"{plain}/a{SIGNED}"}
    if fault == "untrusted":
        monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(InputError, match=message) as refusal:
        fetch(f"{urls.get(fault, site.url)}/a{SIGNED}", tmp_path)
    assert "hunter2" not in "".join(traceback.format_exception(refusal.value))
