{{/* Takes the root and a component's name. */}}
{{- define "polypflow.selector" -}}
app.kubernetes.io/instance: {{ (first .).Release.Name }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "polypflow.labels" -}}
app.kubernetes.io/name: polypflow
{{ include "polypflow.selector" . }}
{{- end }}

{{/* Ray's own traffic, on ports that it picks as it goes, does not pass through Istio's sidecar. */}}
{{- define "polypflow.podMetadata" -}}
labels:
  {{- include "polypflow.labels" . | nindent 2 }}
  sidecar.istio.io/inject: "false"
{{- end }}

{{/* Takes the root and a number of GPUs. */}}
{{- define "polypflow.image" -}}
{{- $root := first . }}
{{- $tag := $root.Values.image.tag | default $root.Chart.AppVersion }}
{{- if last . }}{{ $tag = $root.Values.image.gpuTag | default (printf "%s-cuda" $tag) }}{{ end }}
{{- printf "%s:%s" $root.Values.image.repository $tag }}
{{- end }}

{{- define "polypflow.podSecurity" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "polypflow.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "polypflow.fromSecret" -}}
- name: {{ index . 0 }}
  valueFrom:
    secretKeyRef: {name: {{ index . 1 }}, key: {{ index . 2 }}}
{{- end }}

{{/* What a container that runs polypflow needs, but for its own `env` and `volumeMounts`. */}}
{{- define "polypflow.container" -}}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{ include "polypflow.containerSecurity" . }}
envFrom:
  - configMapRef: {name: {{ .Release.Name }}}
  - secretRef: {name: {{ .Release.Name }}-s3}
  - secretRef: {name: {{ .Release.Name }}-extra, optional: true}
{{- end }}

{{- define "polypflow.mounts" -}}
- {name: tmp, mountPath: /tmp}
- {name: home, mountPath: /home/polypflow}
{{- with .Values.extraVolumeMounts }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "polypflow.volumes" -}}
- {name: tmp, emptyDir: {}}
- {name: home, emptyDir: {}}
{{- with .Values.extraVolumes }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "polypflow.claim" -}}
volumeClaimTemplates:
  - metadata: {name: data}
    spec:
      accessModes: [ReadWriteOnce]
      {{- with .className }}
      storageClassName: {{ . }}
      {{- end }}
      resources:
        requests: {storage: {{ .size }}}
persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}
{{- end }}

{{/* Takes the root, a component's name and a port. */}}
{{- define "polypflow.service" -}}
{{- $own := slice . 0 2 -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ (first .).Release.Name }}-{{ index . 1 }}
  labels: {{- include "polypflow.labels" $own | nindent 4 }}
spec:
  selector: {{- include "polypflow.selector" $own | nindent 4 }}
  ports: [{name: tcp, port: {{ last . }}}]
{{- end }}
