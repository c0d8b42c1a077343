{{- $commands := list (list "polypflow" "doctor") }}
{{- if .Values.serve.enabled }}
{{- $commands = append $commands (list "wget" "-qO-" (printf "http://%s-api-serve-svc:8000/healthz" .Release.Name)) }}
{{- end }}
{{ include "polypflow.hook" (dict "root" . "name" "test" "hook" "test" "commands" $commands) | replace "backoffLimit: 6" "backoffLimit: 0" | replace ",hook-succeeded" "" }}
