{{- if .Values.serve.enabled }}
{{- $serve := .Values.serve }}
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: {{ .Release.Name }}-api
  labels: {{- include "polypflow.labels" (list . "api") | nindent 4 }}
spec:
  serveConfigV2: |
    http_options: {host: 0.0.0.0, port: 8000}
    logging_config: {enable_access_log: false, log_level: WARNING}
    applications:
      - name: polypflow
        import_path: polypflow.serving.cluster:application
        args:
          gpus: {{ add $serve.head.gpus (mul $serve.workers.max $serve.workers.gpus) }}
          settings: {{ toJson $serve.settings }}
  rayClusterConfig:
    {{- $groups := dict "replicas" $serve.workers }}
    {{- include "polypflow.rayCluster" (dict "root" . "component" "api" "head" $serve.head "headCpus" $serve.head.cpus "groups" $groups) | nindent 4 }}
{{- with .Values.ingress }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $.Release.Name }}
  labels: {{- include "polypflow.labels" (list $ "api") | nindent 4 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ . }}
  {{- end }}
  tls:
    - hosts: [{{ required "Give ingress.host." .host | quote }}]
      secretName: {{ required "Give ingress.tlsSecret: tokens and videos must not travel in the clear." .tlsSecret }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ $.Release.Name }}-api-serve-svc, port: {number: 8000}}
{{- end }}
{{- end }}
{{- end }}
