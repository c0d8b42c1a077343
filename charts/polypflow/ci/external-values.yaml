ray: {existingAddress: "http://ray.hospital.example:8265"}
s3: {bundled: false, endpoint: "https://s3.hospital.example", bucket: endoscopy}
mlflow: {existingAddress: "https://mlflow.hospital.example"}
kubeflow: {multiUser: false}
schedules:
  detection: {cron: "0 1 * * *", task: detection, options: [--data, "s3://endoscopy/stills"]}
