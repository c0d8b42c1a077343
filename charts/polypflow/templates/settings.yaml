{{- $name := .Release.Name }}
{{- if gt (len $name) 40 }}{{ fail "KubeRay needs a release name of at most 40 characters." }}{{ end }}
{{- $ray := .Values.ray }}
{{- $endpoint := ternary (printf "http://%s-s3:8333" $name) .Values.s3.endpoint .Values.s3.bundled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  labels: {{- include "polypflow.labels" (list . "settings") | nindent 4 }}
data:
  POLYPFLOW_ARTIFACTS: {{ printf "s3://%s/%s" .Values.s3.bucket .Values.s3.prefix | quote }}
  {{- with $endpoint }}
  AWS_ENDPOINT_URL: {{ quote . }}
  {{- end }}
  AWS_DEFAULT_REGION: {{ quote .Values.s3.region }}
  MLFLOW_TRACKING_URI: {{ .Values.mlflow.existingAddress | default (printf "http://%s-mlflow:5000" $name) | quote }}
  POLYPFLOW_RAY_JOBS: {{ $ray.existingAddress | default (printf "http://%s-train-head-svc:8265" $name) | quote }}
  POLYPFLOW_RAY_DASHBOARD_URL: {{ quote $ray.dashboardUrl }}
  {{- if not $ray.existingAddress }}
  {{- if lt (add $ray.cpuWorkers.max $ray.gpuWorkers.max) 1 }}{{ fail "Ray needs a max of at least one worker." }}{{ end }}
  POLYPFLOW_RAY_NODES: {{ list (list $ray.cpuWorkers.max $ray.cpuWorkers.cpus 0) (list $ray.gpuWorkers.max $ray.gpuWorkers.cpus $ray.gpuWorkers.gpus) | toJson | quote }}
  {{- end }}
  RAY_AUTH_MODE: token
  RAY_USAGE_STATS_ENABLED: "0"
  # A head would otherwise report to Ray's makers that reports are off.
  RAY_USAGE_STATS_REPORT_URL: nowhere
  POLYPFLOW_IMAGE: {{ include "polypflow.image" (list . 0) | quote }}
  POLYPFLOW_RELEASE: {{ quote $name }}
  {{- range $key, $value := .Values.extraEnv }}
  {{ $key }}: {{ quote $value }}
  {{- end }}
---
# Without this in its home, a Ray head queries the cloud metadata addresses.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-no-cloud
  labels: {{- include "polypflow.labels" (list . "settings") | nindent 4 }}
data:
  config: "provider: {type: local}"
