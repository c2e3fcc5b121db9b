{{/* The name and namespace of an object. Names are fixed: a cluster has one Berth. */}}
{{- define "berth.metadata" -}}
name: {{ index . 0 }}
{{- if gt (len .) 1 }}
namespace: {{ index . 1 | quote }}
{{- end }}
labels:
  app.kubernetes.io/name: berth
{{- end }}

{{/* Placeholder pods share the namespace, and carry neither of these. */}}
{{- define "berth.podLabels" -}}
app.kubernetes.io/name: berth
app.kubernetes.io/component: scheduler
{{- end }}

{{- define "berth.user" -}}
{{ ternary "system:berth" (printf "system:serviceaccount:%s:berth" .Release.Namespace) .Values.staticPod }}
{{- end }}

{{/* Takes the chart's context, the role's kind and name, and the binding's name and namespace. */}}
{{- define "berth.binding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ index . 1 }}Binding
metadata:
  {{- include "berth.metadata" (slice . 3) | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ index . 1 }}
  name: {{ index . 2 }}
subjects:
  {{- with first . }}
  {{- if .Values.staticPod }}
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: {{ include "berth.user" . }}
  {{- else }}
  - kind: ServiceAccount
    name: berth
    namespace: {{ .Release.Namespace | quote }}
  {{- end }}
  {{- end }}
{{- end }}

{{- define "berth.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities:
  drop: [ALL]
{{- end }}

{{- define "berth.image" -}}
{{ required "image is required: no image of Berth is published, so build one with `make push IMAGE=NAME`, and pass --set image=NAME" .Values.image | quote }}
{{- end }}

{{/* Where a pod of Berth's image may run, and how it pulls that image. */}}
{{- define "berth.podPlacement" -}}
nodeSelector:
  {{- merge (dict) .Values.nodeSelector (dict "kubernetes.io/os" "linux") | toYaml | nindent 2 }}
{{- with .Values.tolerations }}
tolerations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .Values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* Takes the place of an object among those of the uninstall hook, and its namespace. */}}
{{- define "berth.cleanupMetadata" -}}
{{ include "berth.metadata" (prepend (rest .) "berth-cleanup") }}
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-weight: {{ first . | quote }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
{{- end }}

{{/*
Managed clusters report versions such as v1.34.1-eks-113cf36, which name no
image. AKS numbers its long-term patches from 100, and those have none either.
*/}}
{{- define "berth.kubeSchedulerImage" -}}
{{- $version := semver .Capabilities.KubeVersion.Version -}}
{{- $patch := ternary 0 $version.Patch (ge (int $version.Patch) 100) -}}
{{ .Values.kubeScheduler.image | default (printf "registry.k8s.io/kube-scheduler:v%d.%d.%d" $version.Major $version.Minor $patch) }}
{{- end }}
