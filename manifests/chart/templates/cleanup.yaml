{{- /*
helm template finds nothing with lookup, and so leaves this out. Whoever applies
its output would run the Job at once, and keep its rights for good.
*/ -}}
{{- if and (not .Values.staticPod) (lookup "v1" "Namespace" "" "kube-system") -}}
{{- $namespace := .Release.Namespace -}}
# These exist only at the end of helm uninstall. Berth has lost its rights by
# then, so it cannot put back what the Job removes.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "berth.cleanupMetadata" (list 0 $namespace) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "berth.cleanupMetadata" (list 0) | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, patch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "berth.cleanupMetadata" (list 1) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-cleanup}
subjects:
  - {kind: ServiceAccount, name: berth-cleanup, namespace: {{ $namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "berth.cleanupMetadata" (list 2 $namespace) | nindent 2 }}
spec:
  backoffLimit: 3
  template:
    spec:
      serviceAccountName: berth-cleanup
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: cleanup
          image: {{ include "berth.image" . }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args: [cleanup]
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- include "berth.containerSecurity" . | nindent 12 }}
      {{- include "berth.podPlacement" . | nindent 6 }}
{{- end }}
