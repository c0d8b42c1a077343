{{- if not .Values.mlflow.existingAddress }}
{{- $name := .Release.Name }}
{{- $database := printf "postgresql+psycopg://mlflow@%s-postgres:5432/mlflow" $name }}
{{- $password := list "PGPASSWORD" (printf "%s-postgres" $name) "password" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-mlflow
  labels: {{- include "polypflow.labels" (list . "mlflow") | nindent 4 }}
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "polypflow.selector" (list . "mlflow") | nindent 6 }}
  template:
    metadata: {{- include "polypflow.podMetadata" (list . "mlflow") | nindent 6 }}
    spec:
      {{- include "polypflow.podSecurity" . | nindent 6 }}
      automountServiceAccountToken: false
      {{- range $kind := list "initContainers" "containers" }}
      {{ $kind }}:
        - name: {{ eq $kind "containers" | ternary "mlflow" "migrate" }}
          image: {{ include "polypflow.image" (list $ 0) }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          {{- include "polypflow.containerSecurity" $ | nindent 10 }}
          env:
            {{- include "polypflow.fromSecret" $password | nindent 12 }}
            - {name: MLFLOW_DISABLE_TELEMETRY, value: "true"}
            - {name: MLFLOW_SERVER_ENABLE_JOB_EXECUTION, value: "false"}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 2Gi}
          volumeMounts: {{- include "polypflow.mounts" $ | nindent 12 }}
          {{- if eq $kind "initContainers" }}
          command: [mlflow, db, upgrade, {{ quote $database }}]
          {{- else }}
          command:
            - mlflow
            - server
            - --host=0.0.0.0
            - --port=5000
            - --workers=1
            - --backend-store-uri={{ $database }}
            - --no-serve-artifacts
            - --default-artifact-root=s3://{{ $.Values.s3.bucket }}/mlflow
            - --allowed-hosts={{ $name }}-mlflow:5000,localhost:*,127.0.0.1:*
          ports: [{containerPort: 5000}]
          readinessProbe:
            httpGet: {path: /health, port: 5000}
          livenessProbe:
            httpGet: {path: /health, port: 5000}
            initialDelaySeconds: 90
            timeoutSeconds: 10
          {{- end }}
      {{- end }}
      volumes: {{- include "polypflow.volumes" . | nindent 8 }}
---
{{ include "polypflow.service" (list . "mlflow" 5000) }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}-postgres
  labels: {{- include "polypflow.labels" (list . "postgres") | nindent 4 }}
spec:
  serviceName: {{ $name }}-postgres
  selector:
    matchLabels: {{- include "polypflow.selector" (list . "postgres") | nindent 6 }}
  template:
    metadata: {{- include "polypflow.podMetadata" (list . "postgres") | nindent 6 }}
    spec:
      {{- include "polypflow.podSecurity" . | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: postgres
          image: {{ .Values.mlflow.postgres.image }}
          {{- include "polypflow.containerSecurity" . | nindent 10 }}
          env:
            {{- include "polypflow.fromSecret" (prepend (rest $password) "POSTGRES_PASSWORD") | nindent 12 }}
            - {name: POSTGRES_USER, value: mlflow}
            - {name: PGDATA, value: /var/lib/postgresql/files}
          ports: [{containerPort: 5432}]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          readinessProbe:
            exec: {command: [pg_isready, --host=127.0.0.1, --username=mlflow]}
          livenessProbe:
            tcpSocket: {port: 5432}
            initialDelaySeconds: 120
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql}
            - {name: tmp, mountPath: /tmp}
            - {name: tmp, mountPath: /var/run/postgresql}
      volumes: [{name: tmp, emptyDir: {}}]
  {{- include "polypflow.claim" .Values.mlflow.postgres.storage | nindent 2 }}
---
{{ include "polypflow.service" (list . "postgres" 5432) }}
{{- end }}
