{{/* A pod that runs commands, one after another. Takes the root and the list of them. */}}
{{- define "polypflow.toolPod" -}}
{{- $root := first . }}
{{- $name := $root.Release.Name -}}
metadata:
  {{- include "polypflow.podMetadata" (list $root "tools") | nindent 2 }}
spec:
  {{- include "polypflow.podSecurity" $root | nindent 2 }}
  restartPolicy: Never
  serviceAccountName: {{ $name }}-tools
  automountServiceAccountToken: false
  {{- range $kind, $commands := dict "initContainers" (initial (last .)) "containers" (list (last (last .))) }}
  {{ $kind }}:
    {{- range $place, $command := $commands }}
    - name: {{ eq $kind "containers" | ternary "last" (printf "step-%d" $place) }}
      image: {{ include "polypflow.image" (list $root 0) }}
      command: {{ toJson $command }}
      {{- include "polypflow.container" $root | nindent 6 }}
      env:
        {{- include "polypflow.fromSecret" (list "RAY_AUTH_TOKEN" (printf "%s-ray" $name) "auth_token") | nindent 8 }}
        - {name: POLYPFLOW_KFP_HOST, value: {{ quote $root.Values.kubeflow.host }}}
        {{- if $root.Values.kubeflow.multiUser }}
        - {name: POLYPFLOW_KFP_NAMESPACE, value: {{ quote $root.Release.Namespace }}}
        - {name: POLYPFLOW_KFP_TOKEN_FILE, value: /var/run/secrets/kubeflow/token}
        {{- end }}
      resources:
        requests: {cpu: 100m, memory: 512Mi}
        limits: {memory: 2Gi}
      volumeMounts:
        {{- include "polypflow.mounts" $root | nindent 8 }}
        - {name: kubeflow, mountPath: /var/run/secrets/kubeflow, readOnly: true}
    {{- else }} []
    {{- end }}
  {{- end }}
  volumes:
    {{- include "polypflow.volumes" $root | nindent 4 }}
    - name: kubeflow
      projected:
        sources:
          - serviceAccountToken: {path: token, audience: pipelines.kubeflow.org, expirationSeconds: 3600}
{{- end }}

{{/* A Helm hook. Takes root, name, hook and commands. */}}
{{- define "polypflow.hook" -}}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .root.Release.Name }}-{{ .name }}
  labels: {{- include "polypflow.labels" (list .root "tools") | nindent 4 }}
  annotations:
    helm.sh/hook: {{ .hook }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 6
  template: {{- include "polypflow.toolPod" (list .root .commands) | nindent 4 }}
{{- end }}
