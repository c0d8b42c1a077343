{{- $name := printf "%s-tools" .Release.Name }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  labels: {{- include "polypflow.labels" (list . "tools") | nindent 4 }}
automountServiceAccountToken: false
{{- if and .Values.kubeflow.host .Values.kubeflow.multiUser }}
---
# What KFP asks Kubernetes about whoever manages schedules. Nothing else here has any right.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  labels: {{- include "polypflow.labels" (list . "tools") | nindent 4 }}
rules:
  - {apiGroups: [pipelines.kubeflow.org], resources: [experiments], verbs: [create, get, list]}
  - {apiGroups: [pipelines.kubeflow.org], resources: [jobs], verbs: [create, delete, get, list]}
  - {apiGroups: [pipelines.kubeflow.org], resources: [runs], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "polypflow.labels" (list . "tools") | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace }}}]
{{- end }}
