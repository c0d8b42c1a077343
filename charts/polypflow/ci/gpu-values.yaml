ray:
  gpuWorkers: {max: 4, gpus: 2, cpus: 16}
serve:
  head: {gpus: 1}
  workers: {max: 2, gpus: 1}
  settings: {detection: {gpus: 1, max_replicas: 2}}
ingress: {enabled: true, host: polypflow.hospital.example, tlsSecret: polypflow-tls}
schedules:
  detection: {cron: "0 1 * * *", task: detection, options: [--data, "s3://polypflow/data/stills", --recipe, gpu, --workers, 4]}
  risk: {cron: "0 3 * * *", task: risk, options: [--data, "s3://polypflow/data/lesions"]}
