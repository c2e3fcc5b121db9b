{{- if .Values.webhook.enabled }}
{{- if .Values.staticPod }}
{{- fail "webhook.enabled cannot be combined with staticPod: a static pod cannot mount the webhook's certificate" }}
{{- end }}
{{- $namespace := .Release.Namespace -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "berth.metadata" (list "berth-webhook" $namespace) | nindent 2 }}
spec:
  selector:
    {{- include "berth.podLabels" . | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: 9443}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "berth.metadata" (list "berth-webhook" $namespace) | nindent 2 }}
spec:
  selfSigned: {}
---
# The API server trusts this CA, which outlasts the certificates that it signs.
# A renewed one reaches the pods up to a minute after the API server.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "berth.metadata" (list "berth-webhook-ca" $namespace) | nindent 2 }}
spec:
  secretName: berth-webhook-ca
  commonName: berth-webhook-ca
  isCA: true
  duration: 87600h
  issuerRef:
    name: berth-webhook
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "berth.metadata" (list "berth-webhook-ca" $namespace) | nindent 2 }}
spec:
  ca:
    secretName: berth-webhook-ca
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "berth.metadata" (list "berth-webhook" $namespace) | nindent 2 }}
spec:
  secretName: berth-webhook
  commonName: berth-webhook
  dnsNames:
    - berth-webhook.{{ $namespace }}.svc
  issuerRef:
    name: berth-webhook-ca
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "berth.metadata" (list "berth") | nindent 2 }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $namespace }}/berth-webhook
webhooks:
  - name: pods.berth.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    # Quota and gangs hold without the webhook, so it never blocks a pod.
    failurePolicy: Ignore
    timeoutSeconds: 2
    clientConfig:
      service:
        name: berth-webhook
        namespace: {{ $namespace | quote }}
        path: /mutate
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, kube-public, kube-node-lease, {{ $namespace | quote }}]
{{- end }}
