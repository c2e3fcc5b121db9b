{{- if not .Values.staticPod }}
{{- if has "default-scheduler" .Values.schedulerNames }}
{{- fail "schedulerNames cannot hold default-scheduler: the cluster's own scheduler would place the same pods. Run Berth as a static pod beside it instead." }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "berth.metadata" (list "berth" .Release.Namespace) | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "berth.podLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "berth.podLabels" . | nindent 8 }}
      annotations:
        kubectl.kubernetes.io/default-container: berth
        # kube-scheduler reads its configuration only when it starts.
        checksum/config: {{ include (print .Template.BasePath "/scheduler-config.yaml") . | sha256sum }}
    spec:
      serviceAccountName: berth
      priorityClassName: system-cluster-critical
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      initContainers:
        # A port-forward reaches loopback, so the hooks ask for a certificate.
        # Each pod makes its own, which never leaves the pod's memory.
        - name: hook-certificate
          image: {{ include "berth.image" . }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args: [hook-certificate, /etc/berth/hooks/tls.pem]
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- include "berth.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: hooks, mountPath: /etc/berth/hooks}
        # As a sidecar, Berth has a warm cache before kube-scheduler competes for
        # the Lease, and stops after kube-scheduler has given it up.
        - name: berth
          restartPolicy: Always
          image: {{ include "berth.image" . }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args:
            - serve
            - --listen=127.0.0.1:8888
            - --tls-cert-file=/etc/berth/hooks/tls.pem
            - --tls-key-file=/etc/berth/hooks/tls.pem
            - --client-ca-file=/etc/berth/hooks/tls.pem
            - --status-listen=127.0.0.1:8889
            - --metrics-listen=:8890
            - --namespace={{ .Release.Namespace }}
            - --lease={{ .Release.Namespace }}/berth-scheduler
            {{- range .Values.schedulerNames }}
            - --scheduler-name={{ . }}
            {{- end }}
            {{- range .Values.daemonSetNamespaces }}
            - --daemonset-namespace={{ . }}
            {{- end }}
            {{- if .Values.inferGangs }}
            - --infer-gangs
            {{- end }}
            {{- range .Values.workloadKinds }}
            - {{ toJson . | printf "--workload-kind=%s" | toJson }}
            {{- end }}
            {{- if .Values.markReservedNodes }}
            - --mark-reserved-nodes
            {{- end }}
            {{- if .Values.webhook.enabled }}
            - --webhook-listen=:9443
            - --webhook-cert-dir=/etc/berth/webhook
            {{- end }}
            {{- if .Values.gateAllPods }}
            {{- if not .Values.webhook.enabled }}{{ fail "gateAllPods needs webhook.enabled" }}{{ end }}
            - --gate-all-pods
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ toJson . }}
            {{- end }}
          {{- if ((.Values.resources).limits).memory }}
          env:
            # Go collects garbage sooner as it nears the container's limit.
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory}
          {{- end }}
          ports:
            - {name: metrics, containerPort: 8890}
          startupProbe:
            httpGet: {path: /readyz, port: 8890}
            periodSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: 8890}
          livenessProbe:
            httpGet: {path: /healthz, port: 8890}
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- include "berth.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: hooks, mountPath: /etc/berth/hooks, readOnly: true}
            {{- if .Values.webhook.enabled }}
            - {name: webhook, mountPath: /etc/berth/webhook, readOnly: true}
            {{- end }}
      containers:
        - name: kube-scheduler
          image: {{ include "berth.kubeSchedulerImage" . | quote }}
          command: [kube-scheduler]
          args:
            - --config=/etc/berth/scheduler/config.yaml
            {{- range .Values.kubeScheduler.extraArgs }}
            - {{ toJson . }}
            {{- end }}
          readinessProbe:
            httpGet: {path: /healthz, port: 10259, scheme: HTTPS}
          # This asks Berth. Without Berth this scheduler can place nothing, so
          # it is stopped, which hands the Lease to another replica.
          livenessProbe:
            httpGet: {path: /healthz, port: 8890}
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: 3
          resources:
            {{- toYaml .Values.kubeScheduler.resources | nindent 12 }}
          securityContext:
            {{- include "berth.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: scheduler, mountPath: /etc/berth/scheduler, readOnly: true}
            - {name: hooks, mountPath: /etc/berth/hooks, readOnly: true}
      volumes:
        - name: hooks
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
        - name: scheduler
          configMap: {name: berth-scheduler}
        {{- if .Values.webhook.enabled }}
        - name: webhook
          secret: {secretName: berth-webhook}
        {{- end }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "berth.podLabels" . | nindent 20 }}
      {{- include "berth.podPlacement" . | nindent 6 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "berth.metadata" (list "berth" .Release.Namespace) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "berth.podLabels" . | nindent 6 }}
---
# GKE admits pods of this class only to a namespace that has a quota for them.
# It is not meant to limit anything.
apiVersion: v1
kind: ResourceQuota
metadata:
  {{- include "berth.metadata" (list "berth-critical-pods" .Release.Namespace) | nindent 2 }}
spec:
  hard:
    pods: 1M
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-cluster-critical]}
{{- end }}
