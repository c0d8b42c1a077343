"""KFP's recurring runs, by name. KFP cannot change one, so an update replaces it."""

import re
from collections.abc import Callable
from typing import NamedTuple

from polypflow.errors import InputError
from polypflow.files import hash_file, hash_values
from polypflow.pipelines.kubeflow import Kubeflow, compiled

_DESCRIPTION = re.compile(r"Retrains (\w+) for the release (\S+)\. Version (\w+)\.")


class Schedule(NamedTuple):
    name: str
    task: str
    cron: str
    is_paused: bool
    id: str
    version: str
    """A hash of all that it runs."""


class Schedules:
    def __init__(self, kubeflow: Kubeflow, release: str) -> None:
        self._kubeflow, self._client, self._release = kubeflow, kubeflow.client, release

    def all(self) -> list[Schedule]:
        """Recurring runs that others made are none of ours."""
        with self._kubeflow.explained():
            found = list(self._kubeflow.paged(self._client.list_recurring_runs, "recurring_runs"))
        return [
            Schedule(
                one.display_name,
                told[1],
                one.trigger.cron_schedule.cron.partition(" ")[2],
                one.status == "DISABLED",
                one.recurring_run_id,
                told[3],
            )
            for one in found
            if (told := _DESCRIPTION.fullmatch(one.description or "")) and told[2] == self._release
        ]

    def put(self, name: str, cron: str, task: str, request: str) -> str:
        """The new one is made before the old one goes, so that a failure leaves one."""
        existing = self._named(name)
        with self._kubeflow.explained(), compiled(self._release) as package:
            version = hash_values(hash_file(package), cron, request)[:16]
            current = next((one for one in existing if one.version == version), None)
            if not current:
                self._client.create_recurring_run(
                    self._kubeflow.experiment_id(),
                    name,
                    f"Retrains {task} for the release {self._release}. Version {version}.",
                    cron_expression=cron,
                    max_concurrency=1,
                    no_catchup=True,
                    params={"request": request},
                    pipeline_package_path=str(package),
                    enabled=not any(one.is_paused for one in existing),
                    enable_caching=False,
                )
            for outdated in (one for one in existing if one is not current):
                self._client.delete_recurring_run(outdated.id)
        return "unchanged" if current else "updated" if existing else "created"

    def pause(self, name: str, *, is_paused: bool) -> str:
        if not (existing := self._named(name)):
            raise InputError(f"There is no schedule {name}. See: polypflow pipeline schedule list")
        client, changing = self._client, [one for one in existing if one.is_paused != is_paused]
        with self._kubeflow.explained():
            for one in changing:
                (client.disable_recurring_run if is_paused else client.enable_recurring_run)(one.id)
        return "unchanged" if not changing else "paused" if is_paused else "resumed"

    def delete(self, is_meant: Callable[[str], bool]) -> list[str]:
        meant = [one for one in self.all() if is_meant(one.name)]
        with self._kubeflow.explained():
            for one in meant:
                self._client.delete_recurring_run(one.id)
        return [one.name for one in meant]

    def _named(self, name: str) -> list[Schedule]:
        return [one for one in self.all() if one.name == name]
