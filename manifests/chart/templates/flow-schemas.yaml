{{- /* helm upgrade --reuse-values brings no default for a value that is new. */ -}}
{{- if dig "enabled" true (.Values.flowSchemas | default dict) -}}
# These give Berth the priority levels of the cluster's own kube-scheduler. The
# Lease has its own, so that a burst of bindings cannot cost a replica its turn.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  {{- include "berth.metadata" (list "berth-leader-election") | nindent 2 }}
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 200
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: User
          user: {name: {{ include "berth.user" . | quote }}}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, list, watch, create, update]
          namespaces: [{{ ternary "kube-system" .Release.Namespace .Values.staticPod | quote }}]
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  {{- include "berth.metadata" (list "berth") | nindent 2 }}
spec:
  priorityLevelConfiguration: {name: workload-high}
  matchingPrecedence: 800
  distinguisherMethod: {type: ByNamespace}
  rules:
    - subjects:
        - kind: User
          user: {name: {{ include "berth.user" . | quote }}}
      resourceRules:
        - apiGroups: ["*"]
          resources: ["*"]
          verbs: ["*"]
          namespaces: ["*"]
          clusterScope: true
      nonResourceRules:
        - nonResourceURLs: ["*"]
          verbs: ["*"]
{{- end }}
