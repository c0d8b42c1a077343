# Small enough for one machine with 8 cores and 24 GB.
ray:
  head: {cpus: 1, memory: 4Gi}
  cpuWorkers: {max: 1, cpus: 2, memory: 6Gi, sharedMemory: 1Gi}
serve:
  head: {cpus: 2, memory: 6Gi}
s3:
  storage: {size: 10Gi}
kubeflow:
  multiUser: false
