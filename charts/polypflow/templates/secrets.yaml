{{- /* Each is made once, and then kept through upgrades and an uninstall, as the data is. */}}
{{- $wanted := dict "api" (list "token") }}
{{- if not .Values.ray.existingAddress }}{{ $_ := set $wanted "ray" (list "auth_token") }}{{ end }}
{{- if .Values.s3.bundled }}{{ $_ := set $wanted "s3" (list "AWS_ACCESS_KEY_ID" "AWS_SECRET_ACCESS_KEY") }}{{ end }}
{{- if not .Values.mlflow.existingAddress }}{{ $_ := set $wanted "postgres" (list "password") }}{{ end }}
{{- range $suffix, $keys := $wanted }}
{{- $name := printf "%s-%s" $.Release.Name $suffix }}
{{- $stored := (lookup "v1" "Secret" $.Release.Namespace $name).data | default dict }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "polypflow.labels" (list $ $suffix) | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
data:
  {{- range $keys }}
  {{ . }}: {{ get $stored . | default (randAlphaNum 40 | b64enc) }}
  {{- end }}
{{- end }}
