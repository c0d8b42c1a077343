"""Ray Train on the command's own Ray, with nothing that listens beyond loopback."""

import uuid
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.train.torch import TorchConfig
from ray.train.torch import config as torch_config
from ray.train.v2._internal.callbacks.datasets import DatasetsCallback
from ray.train.v2._internal.callbacks.placement_group_callback import PlacementGroupCleanerCallback
from ray.train.v2.torch.torch_trainer import TorchTrainer

from polypflow.compute.local_ray import scratch_folder


class LocalTorchTrainer(TorchTrainer):
    """Takes TorchTrainer's arguments, but for `torch_config` and `datasets`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, torch_config=_FileRendezvous(), **kwargs)

    def _create_default_callbacks(self) -> list[Any]:
        # Each starts a process of its own, and the cleaner polls a dashboard that we do not run.
        unused = (DatasetsCallback, PlacementGroupCleanerCallback)
        callbacks = super()._create_default_callbacks()
        return [each for each in callbacks if not isinstance(each, unused)]


@dataclass
class _FileRendezvous(TorchConfig):
    """Workers meet in a file. Torch's TCP store listens on every interface, and looks up names."""

    folder: str = field(default_factory=lambda: str(scratch_folder()))

    @property
    def backend_cls(self) -> type:
        return _FileBackend


class _FileBackend(torch_config._TorchBackend):
    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        has_gpus = worker_group.get_resources_per_worker().get("GPU", 0) > 0
        meeting = f"file://{backend_config.folder}/rendezvous-{uuid.uuid4().hex}"
        worker_group.execute(torch_config._set_torch_distributed_env_vars)
        joining = [
            worker_group.execute_single_async(
                rank,
                torch_config._setup_torch_process_group,
                backend="nccl" if has_gpus else "gloo",
                world_rank=rank,
                world_size=len(worker_group),
                init_method=meeting,
                timeout_s=backend_config.timeout_s,
            )
            for rank in range(len(worker_group))
        ]
        ray.get(joining)
