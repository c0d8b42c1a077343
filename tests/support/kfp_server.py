"""A stand-in for KFP's API server, which holds every request and answer to KFP's own schema."""

import json
import re
import threading
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import jsonschema

TOKEN, COOKIE, NAMESPACE = "a-kfp-token", "oauth2_proxy_kubeflow=abc", "endoscopy"
PAGE = 2
KINDS = {"experiments": "experiment_id", "runs": "run_id", "recurringruns": "recurring_run_id"}


class FakeKfp:
    def __init__(self, swagger):
        self.swagger = json.loads(swagger.read_text())
        for definition in self.swagger["definitions"].values():
            if "properties" in definition:
                definition["additionalProperties"] = False
        self.held = {kind: {} for kind in KINDS}
        self.changes, self.failing = [], None

    def answer(self, method, target, headers, body):
        path, query = urlsplit(target).path, dict(parse_qsl(urlsplit(target).query))
        operation = next(
            operations[method.lower()]
            for template, operations in self.swagger["paths"].items()
            if re.fullmatch(re.sub(r"\{\w+\}", "[^/:]+", template), path)
        )
        parameters = {one["name"]: one for one in operation.get("parameters", ())}
        assert set(query) <= set(parameters), query
        for one in parameters.values():
            if one["in"] == "body":
                self._check(body, one["schema"])
        if path.endswith("/healthz"):
            return 200, {"multi_user": True}
        if headers["Authorization"] != f"Bearer {TOKEN}" and headers["Cookie"] != COOKIE:
            return 401, {"code": 16, "message": "User identity is empty."}
        if self.failing == method:
            return 500, {"code": 13, "message": "The database is away."}
        status, document = self._act(method, *re.split("[/:]", path)[3:], query=query, body=body)
        if status == 200:
            self._check(document, operation["responses"]["200"]["schema"])
        return status, document

    def _check(self, document, schema):
        schema = schema | {"definitions": self.swagger["definitions"]}
        # The schema writes 64-bit numbers as text, and the server takes either.
        if "max_concurrency" in document:
            document["max_concurrency"] = str(document["max_concurrency"])
        jsonschema.Draft4Validator(schema).validate(document)

    def _act(self, method, kind, name=None, verb=None, *, query, body):
        held = self.held[kind]
        if method != "GET":
            self.changes.append((verb or method, kind))
        if name and name not in held:
            return 404, {"code": 5, "message": f"{name} not found"}
        if method == "DELETE":
            return 200, held.pop(name) and {}
        if verb:
            held[name]["status"] = f"{verb.upper()}D"
            return 200, {}
        if name:
            return 200, held[name]
        if method == "POST":
            body[KINDS[kind]] = name = str(uuid.uuid4())
            if kind == "recurringruns":
                body["status"] = f"{body['mode']}D"
            return 200, held.setdefault(name, body)
        if kind == "experiments" and query.get("namespace") != NAMESPACE:
            return 403, {"code": 7, "message": "Unauthorized access."}
        found, start = [*held.values()], int(query.get("page_token", 0))
        found = found[::-1] if query.get("sort_by") == "created_at desc" else found
        page = {kind.replace("gruns", "gRuns"): found[start : start + PAGE]}
        return 200, page | {"next_page_token": str(start + PAGE) * (start + PAGE < len(found))}


@contextmanager
def http_server(answer):
    """`answer(method, target, headers, body)` gives a status, and a document or a page."""

    class Handler(BaseHTTPRequestHandler):
        def handle_any(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
            status, document = answer(self.command, self.path, self.headers, body)
            self.send_response(status)
            self.send_header(
                "Content-Type", "text/html" if isinstance(document, str) else "application/json"
            )
            self.end_headers()
            self.wfile.write(json.dumps(document).encode())

        do_GET = do_POST = do_DELETE = handle_any  # noqa: N815

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
