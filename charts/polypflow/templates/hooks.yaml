{{- $commands := list }}
{{- $schedule := list "polypflow" "pipeline" "schedule" }}
{{- $deleteOthers := concat $schedule (list "delete" "--all-but") }}
{{- if .Values.s3.bundled }}
{{- $code := "import sys, boto3; s3 = boto3.client('s3'); sys.argv[1] in [one['Name'] for one in s3.list_buckets()['Buckets']] or s3.create_bucket(Bucket=sys.argv[1])" }}
{{- $commands = append $commands (list "python" "-c" $code .Values.s3.bucket) }}
{{- end }}
{{- if .Values.kubeflow.host }}
{{- range $name, $one := .Values.schedules }}
{{- $commands = append $commands (concat $schedule (list "create" $name $one.task "--cron" $one.cron) (toStrings $one.options)) }}
{{- end }}
{{- $commands = append $commands (concat $deleteOthers (keys .Values.schedules | sortAlpha)) }}
{{ include "polypflow.hook" (dict "root" . "name" "unschedule" "hook" "pre-delete" "commands" (list $deleteOthers)) }}
{{- else if .Values.schedules }}
{{- fail "Schedules need kubeflow.host." }}
{{- end }}
{{- if $commands }}
---
{{ include "polypflow.hook" (dict "root" . "name" "set-up" "hook" "post-install,post-upgrade" "commands" $commands) }}
{{- end }}
