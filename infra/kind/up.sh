#!/usr/bin/env bash
# A trial cluster with KubeRay, Kubeflow Pipelines and polypflow. It needs docker, kind, kubectl and helm.
set -euo pipefail
cd "$(dirname "$0")/../.."
: "${KFP_VERSION:=2.18.2}" "${KUBERAY_VERSION:=1.6.2}"
image=polypflow:$(sed -n 's/^appVersion: //p' charts/polypflow/Chart.yaml)
manifests=github.com/kubeflow/pipelines/manifests/kustomize

# Its own kubeconfig, so that no command here can reach another cluster.
export KUBECONFIG=$PWD/build/kind.kubeconfig
mkdir -p build
kind get clusters | grep -qx polypflow || kind create cluster --name polypflow
kind export kubeconfig --name polypflow
docker build --file infra/docker/cpu.Dockerfile --tag "$image" .
kind load docker-image "$image" --name polypflow

helm upgrade --install kuberay kuberay-operator --repo https://ray-project.github.io/kuberay-helm \
  --version "$KUBERAY_VERSION" --namespace ray-system --create-namespace --wait
kubectl apply -k "$manifests/cluster-scoped-resources?ref=$KFP_VERSION"
kubectl wait --for condition=established --timeout 2m crd/workflows.argoproj.io
kubectl apply -k "$manifests/env/platform-agnostic?ref=$KFP_VERSION"
kubectl --namespace kubeflow rollout status --timeout 15m deployment/ml-pipeline

# Steps read the release's settings, so it lies in the namespace in which KFP runs them.
helm upgrade --install polypflow charts/polypflow --namespace kubeflow --values infra/kind/values.yaml --timeout 15m
echo "Next: export KUBECONFIG=$KUBECONFIG"
