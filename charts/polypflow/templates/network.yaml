{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $of := dict "steps" (dict "podSelector" (dict "matchLabels" .Values.kubeflow.stepLabels)) }}
{{- range list "train" "api" "tools" "mlflow" }}
{{- $_ := set $of . (dict "podSelector" (dict "matchLabels" (include "polypflow.selector" (list $ .) | fromYaml))) }}
{{- end }}
{{- range $who, $namespace := dict "operator" $policy.operatorNamespace "monitoring" $policy.monitoringNamespace }}
{{- $_ := set $of $who (dict "namespaceSelector" (dict "matchLabels" (dict "kubernetes.io/metadata.name" $namespace))) }}
{{- end }}
{{- /* By component: who may come in, and at which port. Ray's nodes and NCCL need all ports. */}}
{{- $rules := `
tools: []
train: [{from: [train]}, {from: [steps, tools, operator], port: 8265}, {from: [monitoring], port: 8080}]
api: [{from: [api]}, {port: 8000}, {from: [operator], port: 8265}, {from: [monitoring], port: 8080}]
mlflow: [{from: [train, steps, tools], port: 5000}]
postgres: [{from: [mlflow], port: 5432}]
s3: [{from: [train, api, steps, tools], port: 8333}]
` | fromYaml }}
{{- range $component, $entries := $rules }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $.Release.Name }}-{{ $component }}
  labels: {{- include "polypflow.labels" (list $ $component) | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "polypflow.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- range $entries }}
    {{- $peers := list }}
    {{- range .from }}{{ $peers = append $peers (get $of .) }}{{ end }}
    - from: {{ toJson $peers }}
      ports: [{{ with .port }}{port: {{ . }}}{{ end }}]
    {{- else }} []
    {{- end }}
{{- end }}
{{- end }}
