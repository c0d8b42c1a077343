# For a server on one machine. On a cluster, the chart's monitoring.operator does the same.
global: {scrape_interval: 15s}
rule_files: [../../charts/polypflow/files/alerts.yaml]
scrape_configs:
  - job_name: polypflow
    authorization: {credentials_file: api-token}
    static_configs: [{targets: ["127.0.0.1:8000"]}]
  # Where Ray was started with --metrics-export-port, as KubeRay starts it.
  - job_name: ray
    authorization: {credentials_file: ray-token}
    static_configs: [{targets: ["127.0.0.1:8080"]}]
