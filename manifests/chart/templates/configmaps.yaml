# Berth fills this, and it owns the placeholder pods, so uninstalling deletes
# them. It names no data here, so that an upgrade leaves Berth's alone.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "berth.metadata" (list "berth-state" .Release.Namespace) | nindent 2 }}
{{- if .Values.queues }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "berth.metadata" (list "berth-queues" .Release.Namespace) | nindent 2 }}
  annotations:
    berth.dev/queues-checksum: {{ sha256sum .Values.queues | quote }}
data:
  queues.yaml: {{ include "berth.queuesText" . }}
{{- end }}
