apiVersion: v2
name: polypflow
description: Polyp models, trained on Ray through Kubeflow Pipelines, and served on Ray Serve
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
