"""What each worker of the command's Ray does before its first task."""

from typing import Any

from polypflow.compute.collector import start_and_end_quickly


def set_up() -> None:
    start_and_end_quickly()
    _keep_to_loopback()


def _keep_to_loopback() -> None:
    """Every Ray Serve replica opens a gRPC port on all interfaces, and has no setting for it."""
    from ray._common import tls_utils

    add_port = tls_utils.add_port_to_grpc_server

    def add_loopback_port(server: Any, address: str) -> int:
        return add_port(server, address.replace("[::]", "127.0.0.1"))

    tls_utils.add_port_to_grpc_server = add_loopback_port
