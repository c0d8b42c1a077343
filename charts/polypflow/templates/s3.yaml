{{- if .Values.s3.bundled }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}-s3
  labels: {{- include "polypflow.labels" (list . "s3") | nindent 4 }}
spec:
  serviceName: {{ .Release.Name }}-s3
  selector:
    matchLabels: {{- include "polypflow.selector" (list . "s3") | nindent 6 }}
  template:
    metadata: {{- include "polypflow.podMetadata" (list . "s3") | nindent 6 }}
    spec:
      {{- include "polypflow.podSecurity" . | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: seaweedfs
          image: {{ .Values.s3.image }}
          {{- include "polypflow.containerSecurity" . | nindent 10 }}
          # Only its S3 port asks for the keys, so the others stay on loopback.
          command:
            - weed
            - server
            - -dir=/data
            - -ip=127.0.0.1
            - -ip.bind=127.0.0.1
            - -master.telemetry=false
            - -master.volumeSizeLimitMB=1024
            - -volume.max=0
            - -s3
            - -s3.ip.bind=0.0.0.0
            - -s3.port=8333
            - -s3.port.iceberg=0
          envFrom: [{secretRef: {name: {{ .Release.Name }}-s3}}]
          ports: [{containerPort: 8333}]
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 4Gi}
          readinessProbe:
            tcpSocket: {port: 8333}
          livenessProbe:
            tcpSocket: {port: 8333}
            initialDelaySeconds: 120
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes: [{name: tmp, emptyDir: {}}]
  {{- include "polypflow.claim" .Values.s3.storage | nindent 2 }}
---
{{ include "polypflow.service" (list . "s3" 8333) }}
{{- end }}
