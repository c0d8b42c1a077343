image:
  repository: polypflow
  tag: ""       # by default, the chart's appVersion
  gpuTag: ""    # by default, the tag followed by -cuda
  pullPolicy: IfNotPresent
  pullSecrets: []

ray:
  # A cluster of your own, in place of the chart's. Put its token in the Secret RELEASE-ray.
  existingAddress: ""
  # Where people reach its dashboard, for the link in each step's log.
  dashboardUrl: ""
  head: {cpus: 2, memory: 8Gi}
  idleSeconds: 300
  cpuWorkers: {min: 0, max: 4, cpus: 8, gpus: 0, memory: 24Gi, sharedMemory: 4Gi, nodeSelector: {}, tolerations: []}
  # With any of these, each training worker gets a GPU.
  gpuWorkers:
    min: 0
    max: 0
    cpus: 8
    gpus: 1
    memory: 32Gi
    sharedMemory: 8Gi
    nodeSelector: {}
    tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]

serve:
  enabled: true
  head: {cpus: 4, gpus: 0, memory: 12Gi, sharedMemory: 1Gi, nodeSelector: {}, tolerations: []}
  # For replicas that reserve more CPUs or GPUs than the head has.
  workers: {min: 0, max: 0, cpus: 4, gpus: 0, memory: 8Gi, sharedMemory: 1Gi, nodeSelector: {}, tolerations: []}
  # As for `polypflow serve --config`.
  settings: {}

s3:
  # One SeaweedFS pod, for trials. Otherwise, put your keys in the Secret RELEASE-s3.
  bundled: true
  endpoint: ""  # empty for Amazon's
  region: us-east-1
  bucket: polypflow
  prefix: artifacts
  image: chrislusf/seaweedfs:4.18
  storage: {size: 100Gi, className: ""}

mlflow:
  # A server of your own, in place of the chart's. Its login goes in the Secret RELEASE-extra.
  existingAddress: ""
  postgres:
    image: postgres:18.6-alpine
    storage: {size: 10Gi, className: ""}

kubeflow:
  host: http://ml-pipeline.kubeflow:8888
  # True for a Kubeflow with profiles, false for Kubeflow Pipelines alone.
  multiUser: true
  stepLabels: {pipelines.kubeflow.org/v2_component: "true"}

# By name: a cron time in UTC, a task, and the options of `polypflow train`.
#   detection: {cron: "0 1 * * *", task: detection, options: [--data, "s3://polypflow/data/stills"]}
schedules: {}

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  annotations: {}

networkPolicy:
  enabled: true
  operatorNamespace: ray-system
  monitoringNamespace: monitoring

monitoring:
  # PodMonitors and a PrometheusRule, for the Prometheus Operator.
  operator: false
  labels: {}
  # A ConfigMap that Grafana's sidecar loads.
  dashboard: true

# For every pod that runs polypflow's own code: HF_ENDPOINT, a private certificate, a weights volume.
extraEnv: {}
extraVolumes: []
extraVolumeMounts: []
