import gzip
import json
import os
import shlex
import subprocess
from importlib.metadata import version

import pytest
import typer
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

import polypflow
from polypflow.cli.main import app
from polypflow.pipelines.training import SECRETS, SETTINGS
from polypflow.serving.server import SERVE_VARIABLES
from support.commands import free_port, wait_until
from support.programs import CHART, ROOT, answers, program, rendered, running

pytestmark = pytest.mark.slow

VALUES = {
    "cpu": ROOT / "infra/kind/values.yaml",
    "gpu": CHART / "ci/gpu-values.yaml",
    "external": CHART / "ci/external-values.yaml",
}


@pytest.fixture(scope="module")
def kubernetes(real_data, tmp_path_factory):
    """Runs kubectl or helm as `admin` or `member`, against an API server with KubeRay's CRDs."""
    folder, (client, peer, port) = tmp_path_factory.mktemp("kube"), (free_port() for _ in range(3))
    key = rsa.generate_private_key(65537, 2048)
    formats = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
    (folder / "sa.key").write_bytes(key.private_bytes(*formats, serialization.NoEncryption()))
    (folder / "tokens.csv").write_text('admin,admin,1,"system:masters"\nmember,member,2\n')
    store, peers, address = (
        f"http://127.0.0.1:{client}",
        f"http://127.0.0.1:{peer}",
        f"https://127.0.0.1:{port}",
    )
    etcd = (
        f"--data-dir etcd --listen-client-urls {store} --advertise-client-urls {store} "
        f"--listen-peer-urls {peers} --initial-advertise-peer-urls {peers} "
        f"--initial-cluster default={peers}"
    )
    server = (
        f"--etcd-servers={store} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 "
        f"--endpoint-reconciler-type=none --secure-port={port} --cert-dir=certs "
        "--token-auth-file=tokens.csv --authorization-mode=RBAC --service-account-key-file=sa.key "
        f"--service-account-signing-key-file=sa.key --service-account-issuer={address} "
        "--service-cluster-ip-range=10.0.0.0/24 --disable-admission-plugins=ServiceAccount"
    )

    def run(user, line, text=None, check=True):
        cluster = {"server": address, "insecure-skip-tls-verify": True}
        config = {
            "current-context": "it",
            "clusters": [{"name": "it", "cluster": cluster}],
            "users": [{"name": "it", "user": {"token": user}}],
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        }
        (folder / "config").write_text(yaml.safe_dump(config))
        name, *words = shlex.split(line)
        variables = {
            "KUBECONFIG": str(folder / "config"),
            "HOME": str(folder),
            "PATH": os.environ["PATH"],
        }
        options = {"input": text, "env": variables, "capture_output": True, "text": True}
        result = subprocess.run([program(name), *words], check=False, **options)
        assert not (check and result.returncode), result.stderr
        return result.stdout if check else result

    is_ready = answers(f"{address}/readyz", verify=False, headers={"Authorization": "Bearer admin"})
    with (
        running(
            [program("etcd"), *etcd.split()],
            folder / "etcd.log",
            answers(f"{store}/health"),
            cwd=folder,
        ),
        running(
            [program("kube-apiserver"), *server.split()], folder / "api.log", is_ready, cwd=folder
        ),
    ):
        for kind in ("rayclusters", "rayservices"):
            text = gzip.decompress(
                (real_data.parent / f"schemas/ray.io_{kind}.yaml.gz").read_bytes()
            )
            run("admin", "kubectl apply --server-side -f -", text.decode())
            wait_until(
                lambda kind=kind: not run("admin", f"kubectl get {kind}", check=False).returncode,
                kind,
            )
        yield run


def pod_templates(part):
    if isinstance(part, dict) and "containers" in part.get("spec", {}):
        yield part
    elif isinstance(part, dict | list):
        for inner in part.values() if isinstance(part, dict) else part:
            yield from pod_templates(inner)


@pytest.mark.parametrize("name", VALUES)
def test_a_member_of_one_restricted_namespace_installs_upgrades_and_uninstalls(kubernetes, name):
    kubernetes("admin", f"kubectl create namespace {name}")
    kubernetes(
        "admin", f"kubectl label namespace {name} pod-security.kubernetes.io/enforce=restricted"
    )
    role = {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "Role",
        "metadata": {"name": "all"},
    }
    role["rules"] = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]
    kubernetes("admin", f"kubectl -n {name} create -f -", json.dumps(role))
    kubernetes("admin", f"kubectl -n {name} create rolebinding all --role all --user member")

    def member(line, text=None, check=True):
        return kubernetes("member", f"{line} -n {name}", text, check)

    def secrets():
        found = json.loads(
            member("kubectl get secrets -l app.kubernetes.io/name=polypflow -o json")
        )
        return {one["metadata"]["name"]: one["data"] for one in found["items"]}

    # No kubelet runs the hooks, so they are checked with the other pods below.
    chart = f"polypflow {shlex.quote(str(CHART))} -f {shlex.quote(str(VALUES[name]))} --no-hooks"
    assert "helm test polypflow" in member(f"helm install {chart}")
    made = secrets()
    values = [value for data in made.values() for value in data.values()]
    assert len(set(values)) == len(values) == (1 if name == "external" else 5)

    member(f"helm upgrade {chart} --set image.tag=newer")
    assert secrets() == made
    assert "polypflow:newer" in member("kubectl get rayservice polypflow-api -o yaml")
    hooks = member("helm get hooks polypflow")
    member("kubectl create --dry-run=server -f -", hooks)
    objects = list(yaml.safe_load_all(member("helm get manifest polypflow") + hooks))
    pods = [
        {
            "apiVersion": "v1",
            "kind": "Pod",
            "spec": one["spec"],
            "metadata": one["metadata"] | {"name": f"p{at}"},
        }
        for at, one in enumerate(pod_templates(objects))
    ]
    for pod in pods:  # A StatefulSet would add its claim.
        pod["spec"]["volumes"].append({"name": "data", "emptyDir": {}})
    assert len(pods) == (5 if name == "external" else 11)
    member("kubectl create --dry-run=server -f -", yaml.safe_dump_all(pods))
    pods[0]["spec"]["securityContext"]["runAsNonRoot"] = False
    assert (
        "PodSecurity"
        in member("kubectl create --dry-run=server -f -", json.dumps(pods[0]), False).stderr
    )

    member("helm uninstall polypflow --no-hooks")
    assert not member("kubectl get rayclusters,rayservices,statefulsets,networkpolicies -o name")
    member(f"helm install {chart}")
    assert secrets() == made


@pytest.mark.parametrize(
    "setting",
    ["ray.cpuWorkers.min=9", "ray.cpuWorker.max=1", "ingress.enabled=true", "schedules.a.cron=x"],
)
def test_values_that_could_not_work_are_refused(setting):
    with pytest.raises(subprocess.CalledProcessError):
        rendered("--set", setting)


def test_the_chart_agrees_with_the_code():
    objects = rendered("-f", VALUES["gpu"], "--set", "monitoring.operator=true")
    assert set(SETTINGS) <= set(objects["ConfigMap", "polypflow"]["data"])
    for suffix in ("s3", "ray"):
        assert set(SECRETS[suffix]) == set(objects["Secret", f"polypflow-{suffix}"]["data"])
    cluster = objects["RayService", "polypflow-api"]["spec"]["rayClusterConfig"]
    (container,) = cluster["headGroupSpec"]["template"]["spec"]["containers"]
    assert (
        SERVE_VARIABLES.items()
        <= {one["name"]: one.get("value") for one in container["env"]}.items()
    )
    assert cluster["rayVersion"].rpartition(".")[0] == version("ray").rpartition(".")[0]
    assert container["image"] == f"polypflow:{polypflow.__version__}-cuda"
    for kind in ("postgres", "s3"):
        policy = objects["StatefulSet", f"polypflow-{kind}"]["spec"][
            "persistentVolumeClaimRetentionPolicy"
        ]
        assert policy["whenDeleted"] == "Retain"
    (rule,) = objects["NetworkPolicy", "polypflow-mlflow"]["spec"]["ingress"]
    assert [list(peer) for peer in rule["from"]] == [["podSelector"]] * 3

    pod = objects["Job", "polypflow-set-up"]["spec"]["template"]["spec"]
    lines = [one["command"] for one in pod["initContainers"][1:] + pod["containers"]]
    assert [line[3] for line in lines] == ["create", "create", "delete"]
    for line in lines:
        command = typer.main.get_command(app).commands["pipeline"].commands["schedule"]
        command.commands[line[3]].make_context("polypflow", line[4:])
