"""The process that `local_ray` starts. It runs a lean Ray node until its standard input closes.

`ray.init` and `ray start` cannot leave out the dashboard's process, which queries the cloud
metadata addresses even when switched off. So this builds the node from Ray's private parts, and
pyproject.toml holds Ray to one minor version.
"""

import os
import shutil
import signal
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil

from polypflow.compute.local_ray import ADDRESS_FILE
from polypflow.compute.resources import cpu_count
from polypflow.files import atomic

SESSION = "ray"
OBJECT_STORE_BYTES = 256 * 2**20
SYSTEM_CONFIG: dict[str, Any] = {
    # Workers start when there is work for them, at the user's own priority.
    "enable_worker_prestart": False,
    "prestart_worker_first_driver": False,
    "worker_niceness": 0,
    "event_stats": False,
    "debug_dump_period_milliseconds": 0,
    # One node has nobody to keep up with, and a busy one must not be taken for dead.
    "raylet_report_resources_period_milliseconds": 500,
    "health_check_failure_threshold": 100,
}
UNWATCHED: dict[str, Any] = {  # With no dashboard, nothing reads these.
    "enable_metrics_collection": False,
    "enable_ray_event": False,
    "enable_core_worker_ray_event_to_aggregator": False,
    "task_events_report_interval_ms": 0,
}


def main(folder: Path, log_folder: Path, dashboard_port: int) -> None:
    finished = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())

    def run_node() -> None:
        try:
            node = _start_node(folder, log_folder, dashboard_port)
            with atomic(folder / ADDRESS_FILE) as draft:
                draft.write_text(node.gcs_address)
            finished.wait()  # Linux ends the node's processes with the thread that started them.
        except Exception:
            traceback.print_exc()
            finished.set()

    def watch_command() -> None:
        os.read(sys.stdin.fileno(), 1)
        finished.set()

    threading.Thread(target=run_node, daemon=True).start()
    threading.Thread(target=watch_command, daemon=True).start()
    try:
        finished.wait()
    finally:
        _kill_descendants()
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)


def _start_node(folder: Path, log_folder: Path, dashboard_port: int) -> Any:
    from ray._private import accelerators, node, parameter, utils

    class LeanNode(node.Node):
        def start_api_server(self, **options: Any) -> None:
            self._webui_url = ""
            if dashboard_port:
                # Told in its home that there is no cloud, the dashboard does not ask one.
                (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
                with patch.dict(os.environ, HOME=str(folder)):
                    super().start_api_server(**options)
            # Without this, a worker that looks for "the" cluster searches the whole machine.
            os.environ["RAY_ADDRESS"] = self.gcs_address

    # The raylet insists on an agent. Where it seems that the extras are missing, it is a small one.
    if not dashboard_port:
        utils.get_dashboard_dependency_error = ImportError
    (folder / SESSION).mkdir()
    (folder / SESSION / "logs").symlink_to(log_folder)
    # Finding a TPU would start metadata queries of its own.
    undetected = set(accelerators.get_all_accelerator_resource_names()) - {"GPU"}
    settings = parameter.RayParams(
        num_cpus=cpu_count(),
        resources=dict.fromkeys(undetected, 0),
        object_store_memory=OBJECT_STORE_BYTES,
        temp_dir=str(folder),
        session_name=SESSION,
        no_monitor=True,
        include_log_monitor=False,  # type: ignore[arg-type]
        include_dashboard=bool(dashboard_port),
        dashboard_host="127.0.0.1",
        dashboard_port=dashboard_port,  # type: ignore[arg-type]
        dashboard_agent_listen_port=0,
        _system_config=SYSTEM_CONFIG | ({} if dashboard_port else UNWATCHED),
    )
    return LeanNode(settings, head=True, shutdown_at_exit=False)


def _kill_descendants() -> None:
    """Orphans are known by our session. Ray may be starting more, so look until none is left."""
    while descendants := _living_descendants():
        for process in descendants:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def _living_descendants() -> list[psutil.Process]:
    head = psutil.Process()
    children, living = set(head.children(recursive=True)), []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            is_ours = process in children or os.getsid(process.pid) == head.pid
            if is_ours and process != head and process.status() != psutil.STATUS_ZOMBIE:
                living.append(process)
    return living


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
