{{/* A Ray pod. Takes root, component, nodes and isHead. */}}
{{- define "polypflow.rayPod" -}}
{{- $root := .root }}
{{- $name := $root.Release.Name }}
{{- $gpus := int (.nodes.gpus | default 0) -}}
metadata:
  {{- include "polypflow.podMetadata" (list $root .component) | nindent 2 }}
spec:
  {{- include "polypflow.podSecurity" $root | nindent 2 }}
  restartPolicy: Never
  {{- if not .isHead }}
  # On a head, KubeRay gives the autoscaler an account that reaches this cluster's pods alone.
  automountServiceAccountToken: false
  {{- end }}
  nodeSelector: {{ .nodes.nodeSelector | default dict | toJson }}
  tolerations: {{ .nodes.tolerations | default list | toJson }}
  containers:
    - name: ray
      image: {{ include "polypflow.image" (list $root $gpus) }}
      {{- include "polypflow.container" $root | nindent 6 }}
      {{- if eq .component "api" }}
      env:
        {{- include "polypflow.fromSecret" (list "POLYPFLOW_API_TOKEN" (printf "%s-api" $name) "token") | nindent 8 }}
        - {name: RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD, value: "0"}
        - {name: RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP, value: "0"}
        - {name: RAY_SERVE_USE_GRPC_BY_DEFAULT, value: "1"}
        - {name: RAY_SERVE_FREEZE_GC_ON_STARTUP, value: "1"}
        - {name: RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH, value: polypflow.serving.proxy.middlewares}
        - {name: RAY_max_direct_call_object_size, value: "4194304"}
      {{- end }}
      ports:
        - {name: metrics, containerPort: 8080}
        {{- if .isHead }}
        - {name: gcs, containerPort: 6379}
        - {name: dashboard, containerPort: 8265}
        {{- end }}
        {{- if eq .component "api" }}
        - {name: serve, containerPort: 8000}
        {{- end }}
      resources:
        requests: {cpu: {{ .nodes.cpus | quote }}, memory: {{ .nodes.memory }}}
        limits:
          cpu: {{ .nodes.cpus | quote }}
          memory: {{ .nodes.memory }}
          {{- if $gpus }}
          nvidia.com/gpu: {{ $gpus | quote }}
          {{- end }}
      # KubeRay adds the readiness probe, which for Serve must ask its proxy too.
      livenessProbe:
        httpGet: {path: /api/local_raylet_healthz, port: 52365}
        initialDelaySeconds: 60
        timeoutSeconds: 10
        failureThreshold: 12
      volumeMounts:
        {{- include "polypflow.mounts" $root | nindent 8 }}
        - {name: shared-memory, mountPath: /dev/shm}
        - {name: no-cloud, mountPath: /home/polypflow/ray_bootstrap_config.yaml, subPath: config}
  volumes:
    {{- include "polypflow.volumes" $root | nindent 4 }}
    - {name: shared-memory, emptyDir: {medium: Memory, sizeLimit: {{ .nodes.sharedMemory | default "1Gi" }}}}
    - {name: no-cloud, configMap: {name: {{ $name }}-no-cloud}}
{{- end }}

{{/* A Ray cluster's spec. Takes root, component, head, headCpus and groups. */}}
{{- define "polypflow.rayCluster" -}}
{{- $root := .root -}}
rayVersion: 2.61.0
authOptions: {mode: token, secretName: {{ $root.Release.Name }}-ray}
enableInTreeAutoscaling: true
autoscalerOptions:
  version: v2
  idleTimeoutSeconds: {{ $root.Values.ray.idleSeconds }}
  env: [{name: RAY_USAGE_STATS_ENABLED, value: "0"}]
  securityContext:
    allowPrivilegeEscalation: false
    capabilities: {drop: [ALL]}
headGroupSpec:
  rayStartParams:
    num-cpus: {{ .headCpus | quote }}
    object-store-memory: "536870912"
    disable-usage-stats: "true"
  template:
    {{- include "polypflow.rayPod" (dict "root" $root "component" .component "nodes" .head "isHead" true) | nindent 4 }}
workerGroupSpecs:
  {{- range $name, $nodes := .groups }}
  {{- if gt (int $nodes.min) (int $nodes.max) }}
  {{- fail (printf "The %s workers have a min over their max." $name) }}
  {{- end }}
  - groupName: {{ $name }}
    minReplicas: {{ $nodes.min }}
    maxReplicas: {{ $nodes.max }}
    # Small, since the data loaders and NCCL need the shared memory more.
    rayStartParams: {object-store-memory: "536870912"}
    template:
      {{- include "polypflow.rayPod" (dict "root" $root "component" $.component "nodes" $nodes "isHead" false) | nindent 6 }}
  {{- end }}
{{- end }}
