"""The command's own Ray: private, on loopback, and gone when the command is."""

import json
import logging
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import psutil

from polypflow import progress
from polypflow.compute.interpreter import make_plain_folder, plain_python
from polypflow.errors import InputError, PolypflowError

HEAD_VARIABLE = "POLYPFLOW_RAY"
"""How the command's processes find its Ray: the head's process id, folder and log, as JSON."""
ADDRESS_FILE = "address"
START_SECONDS = 180

_LOOPBACK_INTERFACE = "lo0" if sys.platform == "darwin" else "lo"
_SETTINGS = {
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),  # One a process, since Ray reads it only once.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On Linux too: loopback, and no route probe.
    "GLOO_SOCKET_IFNAME": _LOOPBACK_INTERFACE,
    "NCCL_SOCKET_IFNAME": _LOOPBACK_INTERFACE,
    "RAY_ENABLE_AUTO_CONNECT": "0",  # A forgotten connect() must not start a stock Ray.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # It would upload the working folder, data and all.
    "RAY_TRAIN_METRICS_ENABLED": "0",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
}
_OTHER_CLUSTERS = (
    "RAY_ADDRESS",
    "RAY_API_SERVER_ADDRESS",
    "RAY_REDIS_ADDRESS",
    "RAY_JOB_CONFIG_JSON_ENV_VAR",
)


@contextmanager
def local_ray(log_folder: Path, dashboard_port: int | None = None) -> Iterator[dict[str, str]]:
    """Start Ray in the background, without waiting for it.

    Yields the variables by which `connect` finds it. They are in `os.environ` for the length
    of the block, so child processes inherit them.
    """
    if dashboard_port:
        check_port_is_free("127.0.0.1", dashboard_port, "another --dashboard")
        token = _SETTINGS["RAY_AUTH_TOKEN"]
        progress.say(f"Ray's dashboard: http://127.0.0.1:{dashboard_port}, with the token {token}")
    log_folder.mkdir(parents=True, exist_ok=True)
    log, folder = log_folder.resolve() / "head.log", make_plain_folder()
    try:
        with (
            _environment(dict.fromkeys(_OTHER_CLUSTERS) | _SETTINGS),
            _head(folder, log, dashboard_port) as pid,
        ):
            place = {HEAD_VARIABLE: json.dumps([pid, str(folder), str(log)])}
            with _environment(place):
                yield _SETTINGS | place
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def check_port_is_free(host: str, port: int, option: str) -> None:
    """Ray would retry for minutes, or share the port with another server of its kind."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        cause = error.strerror
        raise InputError(f"Cannot listen on {host}, port {port}: {cause}. Use {option}.") from error


def has_ray() -> bool:
    return HEAD_VARIABLE in os.environ


def connect() -> None:
    """Wait for the command's Ray, and join it. Calling it again does nothing."""
    import ray
    from ray._private import ray_constants

    if ray.is_initialized():
        return
    address = _wait_for_address()
    ray_constants.ENABLE_RAY_CLUSTER = False  # In case ray was imported before `local_ray`.
    ray.init(
        address,
        log_to_driver=False,
        logging_level=logging.ERROR,
        runtime_env={
            "worker_process_setup_hook": "polypflow.compute.ray_worker.set_up",
            "env_vars": {HEAD_VARIABLE: os.environ[HEAD_VARIABLE]},
        },
    )


def machine() -> tuple[int, int]:
    """The CPUs and GPUs of the command's Ray."""
    import ray

    connect()
    resources = ray.cluster_resources()
    return int(resources["CPU"]), int(resources.get("GPU", 0))


def shell_safe_python() -> str:
    """This interpreter at a path that needs no quoting. It lasts as long as the command's Ray."""
    return plain_python(scratch_folder())


def scratch_folder() -> Path:
    """Ray's private temporary folder, which is removed with it."""
    return _find_head()[1]


@contextmanager
def _head(folder: Path, log: Path, dashboard_port: int | None) -> Iterator[int]:
    module = "polypflow.compute.ray_head"
    with log.open("ab") as output:
        head = subprocess.Popen(
            [
                plain_python(folder),
                "-P",
                "-m",
                module,
                folder,
                log.parent,
                str(dashboard_port or 0),
            ],
            stdin=subprocess.PIPE,  # However we end, the kernel closes it and the head sees that.
            stdout=output,
            stderr=output,
            start_new_session=True,  # Ctrl-C is the command's to handle.
        )
    with head:
        try:
            yield head.pid
        finally:
            if "ray" in sys.modules:
                sys.modules["ray"].shutdown()


def _find_head() -> tuple[int, Path, str]:
    if not has_ray():
        raise RuntimeError("There is no Ray here: run this inside `with local_ray(...)`.")
    pid, folder, log = json.loads(os.environ[HEAD_VARIABLE])
    return pid, Path(folder), log


def _wait_for_address() -> str:
    pid, folder, log = _find_head()
    deadline = time.monotonic() + START_SECONDS
    while _is_running(pid) and time.monotonic() < deadline:
        if (folder / ADDRESS_FILE).exists():
            return (folder / ADDRESS_FILE).read_text()
        time.sleep(0.05)
    raise PolypflowError(f"Ray did not start, or has stopped. The cause is in {log}.")


def _is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@contextmanager
def _environment(values: Mapping[str, str | None]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    _set_variables(values)
    try:
        yield
    finally:
        _set_variables(before)


def _set_variables(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
