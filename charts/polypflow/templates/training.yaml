{{- if not .Values.ray.existingAddress }}
{{- $ray := .Values.ray }}
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: {{ .Release.Name }}-train
  labels: {{- include "polypflow.labels" (list . "train") | nindent 4 }}
spec:
  {{- $groups := dict "cpu" $ray.cpuWorkers "gpu" $ray.gpuWorkers }}
  {{- include "polypflow.rayCluster" (dict "root" . "component" "train" "head" $ray.head "headCpus" 0 "groups" $groups) | nindent 2 }}
{{- end }}
