"""A Kubeflow Pipelines server, through KFP's own client. Its failures are sentences."""

import json
import os
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from polypflow.errors import InputError, PolypflowError

HOST_VARIABLE = "POLYPFLOW_KFP_HOST"
NAMESPACE_VARIABLE = "POLYPFLOW_KFP_NAMESPACE"
EXPERIMENT = "polypflow"

_PAGE_SIZE = 100
_LOGIN_ADVICE = (
    "Set POLYPFLOW_KFP_TOKEN, POLYPFLOW_KFP_TOKEN_FILE or POLYPFLOW_KFP_COOKIE, and check "
    "--namespace. See docs/cluster.md."
)


class Kubeflow:
    def __init__(self, host: str | None, namespace: str | None) -> None:
        from kfp import Client

        # With no host, KFP's client would use whatever cluster the user's kubeconfig names.
        if not (host and host.startswith(("http://", "https://"))):
            raise InputError(f"Give KFP's http(s):// address in --host or {HOST_VARIABLE}.")
        self.host, self.namespace = host.rstrip("/"), namespace or ""
        with self.explained():
            self.client = Client(
                self.host,
                namespace=self.namespace or "kubeflow",  # Its word for none.
                existing_token=_token(),
                cookies=os.environ.get("POLYPFLOW_KFP_COOKIE"),
                ssl_ca_cert=os.environ.get("SSL_CERT_FILE"),
            )
            # A login page answers every request, and with 200.
            answer = self.client._healthz_api.healthz_service_get_healthz(_preload_content=False)
            if "json" not in answer.headers.get("Content-Type", ""):
                raise InputError(f"{self.host} answers with a page, not as KFP. {_LOGIN_ADVICE}")
            if json.loads(answer.data).get("multi_user") and not self.namespace:
                raise InputError("This KFP has several users. Give --namespace.")

    def submit(self, task: str, request: str, release: str) -> dict[str, Any]:
        with self.explained(), compiled(release) as package:
            run = self.client.run_pipeline(
                self.experiment_id(),
                f"Train {task}",
                str(package),
                {"request": request},
                enable_caching=False,
            )
        return self._overview(run)

    def runs(self, limit: int) -> list[dict[str, Any]]:
        with self.explained():
            runs = self.paged(self.client.list_runs, "runs", sort_by="created_at desc")
            return list(map(self._overview, islice(runs, limit)))

    def run(self, run_id: str) -> dict[str, Any]:
        with self.explained():
            run = self.client.get_run(run_id)
        tasks = run.run_details and run.run_details.task_details
        steps = {task.display_name: task.state for task in tasks or () if _is_step(task)}
        return self._overview(run) | {"steps": steps, "kfp_error": run.error and run.error.message}

    def experiment_id(self) -> str:
        return self.client.create_experiment(EXPERIMENT, namespace=self.namespace).experiment_id

    def paged(self, ask: Callable[..., Any], items: str, **options: Any) -> Iterator[Any]:
        """All that the experiment holds. Looking does not make the experiment."""
        try:
            experiment = self.client.get_experiment(None, EXPERIMENT, self.namespace)
        except ValueError:
            return
        token = ""
        while True:
            page = ask(token, _PAGE_SIZE, experiment_id=experiment.experiment_id, **options)
            yield from getattr(page, items) or ()
            if not (token := page.next_page_token):
                return

    @contextmanager
    def explained(self) -> Iterator[None]:
        from kfp_server_api import ApiException
        from urllib3.exceptions import HTTPError

        try:
            # KFP's client prints links, and warns of its own future.
            with warnings.catch_warnings(action="ignore"), redirect_stdout(None):
                yield
        except ApiException as error:
            detail = error.reason
            with suppress(ValueError, TypeError, KeyError):
                detail = json.loads(error.body)["message"]
            if error.status in (401, 403):
                raise InputError(f"KFP refused: {detail} {_LOGIN_ADVICE}") from error
            kind = InputError if error.status in (400, 404) else PolypflowError
            raise kind(f"KFP answered {error.status}: {detail}") from error
        except (HTTPError, TimeoutError) as error:
            raise PolypflowError(
                f"Cannot reach KFP at {self.host}. Check the address, and SSL_CERT_FILE if it has "
                f"a private certificate. {_LOGIN_ADVICE}"
            ) from error

    def _overview(self, run: Any) -> dict[str, Any]:
        link = f"{self.host}/#/runs/details/{run.run_id}"
        state = run.state or "PENDING"
        return {"run": run.run_id, "name": run.display_name, "state": state, "link": link}


@contextmanager
def compiled(release: str) -> Iterator[Path]:
    from polypflow.pipelines.training import compile_for_cluster

    with tempfile.TemporaryDirectory() as folder:
        compile_for_cluster(release, package := Path(folder, "pipeline.yaml"))
        yield package


def kubeflow_check() -> tuple[Literal["ok", "note"], str]:
    if not (host := os.environ.get(HOST_VARIABLE)):
        return "note", f"{HOST_VARIABLE} is not set, so training runs on this machine only."
    kubeflow = Kubeflow(host, os.environ.get(NAMESPACE_VARIABLE))
    kubeflow.runs(1)
    return "ok", f"{kubeflow.host} lists its runs"


def _token() -> str | None:
    if file := os.environ.get("POLYPFLOW_KFP_TOKEN_FILE"):
        try:
            return Path(file).read_text().strip()
        except OSError as error:
            raise InputError(f"Cannot read POLYPFLOW_KFP_TOKEN_FILE: {error.strerror}.") from error
    return os.environ.get("POLYPFLOW_KFP_TOKEN", "").strip() or None


def _is_step(task: Any) -> bool:
    """KFP also lists the drivers and wrappers around each."""
    name = task.display_name or ""
    return bool(name) and not name.endswith("-driver") and name not in ("root", "executor")
