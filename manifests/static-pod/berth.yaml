# Berth beside the cluster's own kube-scheduler. Set the image, and copy this
# file to /etc/kubernetes/manifests on each control-plane node.
apiVersion: v1
kind: Pod
metadata:
  name: berth
  namespace: berth-system
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/component: scheduler
spec:
  # Berth shares kube-scheduler's loopback interface and its hostname.
  hostNetwork: true
  priorityClassName: system-node-critical
  priority: 2000001000
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    seccompProfile:
      type: RuntimeDefault
  containers:
    - name: berth
      image: berth:dev
      args:
        - serve
        - --kubeconfig=/etc/kubernetes/berth.conf
        - --listen=127.0.0.1:8888
        - --tls-cert-file=/etc/kubernetes/berth-hooks.pem
        - --tls-key-file=/etc/kubernetes/berth-hooks.pem
        - --client-ca-file=/etc/kubernetes/berth-hooks.pem
        - --status-listen=127.0.0.1:8889
        - --metrics-listen=127.0.0.1:8890
        - --lease=kube-system/kube-scheduler
      readinessProbe:
        httpGet: {host: 127.0.0.1, path: /readyz, port: 8890}
      livenessProbe:
        httpGet: {host: 127.0.0.1, path: /healthz, port: 8890}
        timeoutSeconds: 5
      resources:
        requests: {cpu: 100m, memory: 256Mi}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
      volumeMounts:
        - {name: kubeconfig, mountPath: /etc/kubernetes/berth.conf, readOnly: true}
        - {name: hooks, mountPath: /etc/kubernetes/berth-hooks.pem, readOnly: true}
  volumes:
    - name: hooks
      hostPath: {path: /etc/kubernetes/berth-hooks.pem, type: File}
    - name: kubeconfig
      hostPath: {path: /etc/kubernetes/berth.conf, type: File}
