{{- if and (not .Values.staticPod) (.Capabilities.APIVersions.Has "security.openshift.io/v1") -}}
# Berth's pods and the placeholder pods that it creates name their own user,
# which OpenShift's default constraint refuses. This one admits any but root.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "berth.metadata" (list "berth-nonroot" .Release.Namespace) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:openshift:scc:nonroot-v2"}
subjects:
  - {kind: ServiceAccount, name: berth, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
