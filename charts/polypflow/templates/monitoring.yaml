{{- $name := .Release.Name }}
{{- $monitoring := .Values.monitoring }}
{{- if $monitoring.operator }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}-ray
  labels: {{ toJson $monitoring.labels }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/instance: {{ $name }}, ray.io/is-ray-node: "yes"}
  podMetricsEndpoints:
    - port: metrics
      authorization: {credentials: {name: {{ $name }}-ray, key: auth_token}}
---
# The head alone: every pod's proxy leads to the same API, which would be counted twice.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}-api
  labels: {{ toJson $monitoring.labels }}
spec:
  selector:
    matchLabels:
      {{- include "polypflow.selector" (list . "api") | nindent 6 }}
      ray.io/node-type: head
  podMetricsEndpoints:
    - port: serve
      authorization: {credentials: {name: {{ $name }}-api, key: token}}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  labels: {{ toJson $monitoring.labels }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  labels:
    {{- include "polypflow.labels" (list . "monitoring") | nindent 4 }}
    grafana_dashboard: "1"
data:
  polypflow.json: | {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
