"""Runs a compiled pipeline as KFP's launcher would: each step's own command, in an empty folder."""

import json
import subprocess
import tempfile
from graphlib import TopologicalSorter
from pathlib import Path

import yaml


class Pods:
    def __init__(self, package, variables, folder, request, job_id):
        self.spec, _ = yaml.safe_load_all(package.read_text())
        self.variables, self.folder, self.job_id = variables, folder, job_id
        self.arguments, self.outputs, self.logs = {"request": request, "local_run": ""}, {}, {}
        dags = [self.spec["root"], *self.spec["components"].values()]
        self.tasks = {}
        for dag in (one["dag"]["tasks"] for one in dags if "dag" in one):
            order = TopologicalSorter({k: v.get("dependentTasks", ()) for k, v in dag.items()})
            self.tasks |= {
                name: dag[name] for name in order.static_order() if "triggerPolicy" not in dag[name]
            }

    def start(self, name):
        task, home = self.tasks[name], Path(tempfile.mkdtemp(prefix=name, dir=self.folder))
        component = self.spec["components"][task["componentRef"]["name"]]
        container = self.spec["deploymentSpec"]["executors"][component["executorLabel"]][
            "container"
        ]
        inputs, made = task["inputs"], component["outputDefinitions"]
        executor_input = {
            "inputs": {
                "parameterValues": {k: self._value(v) for k, v in inputs["parameters"].items()},
                "artifacts": {k: self._value(v) for k, v in inputs.get("artifacts", {}).items()},
            },
            "outputs": {
                "parameters": {
                    k: {"outputFile": f"{home}/{k}"} for k in made.get("parameters", ())
                },
                "artifacts": {
                    k: {"artifacts": [{"name": k, "type": v["artifactType"], "uri": f"{home}/{k}"}]}
                    for k, v in made.get("artifacts", {}).items()
                },
                "outputFile": f"{home}/output.json",
            },
        }
        words = [json.dumps(executor_input) if w == "{{$}}" else w for w in container["args"]]
        with (home / "log").open("w") as log:
            pod = subprocess.Popen(
                container["command"] + words,
                env=self.variables | {"HOME": str(home)},
                cwd=home,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        pod.name, pod.home = name, home
        return pod

    def finish(self, pod, expect=0):
        pod.wait(900)
        self.logs[pod.name] = (pod.home / "log").read_text()
        assert pod.returncode == expect, self.logs[pod.name][-4000:]
        if not expect:
            output = json.loads((pod.home / "output.json").read_text())
            self.outputs[pod.name] = output.get("parameterValues", {}) | output.get("artifacts", {})
            return self.outputs[pod.name]
        return None

    def run(self, *names):
        return [self.finish(self.start(name)) for name in names][-1]

    def _value(self, source):
        if "runtimeValue" in source:
            return source["runtimeValue"]["constant"].replace(
                "{{$.pipeline_job_uuid}}", self.job_id
            )
        if made := source.get("taskOutputParameter") or source.get("taskOutputArtifact"):
            key = made.get("outputParameterKey") or made["outputArtifactKey"]
            return self.outputs[made["producerTask"]][key]
        name = source.get("componentInputParameter") or source["componentInputArtifact"]
        if name in self.arguments:
            return self.arguments[name]
        task, _, key = name.removeprefix("pipelinechannel--").rpartition("-")
        return self.outputs[task][key]
