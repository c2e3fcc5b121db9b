# A kind cluster whose own kube-scheduler calls Berth. It places no pod until
# Berth runs, so create it with hack/kind-up.sh, from the repository's root.
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
nodes:
  - role: control-plane
    extraMounts:
      - hostPath: manifests/static-pod
        containerPath: /etc/kubernetes/berth
        readOnly: true
      - hostPath: bin/kind/hooks.pem
        containerPath: /etc/kubernetes/berth-hooks.pem
        readOnly: true
  - role: worker
  - role: worker
# The settings of ../static-pod/kubeadm.yaml. With no apiVersion, kind adapts
# them to the kubeadm of the node image.
kubeadmConfigPatches:
  - |
    kind: ClusterConfiguration
    scheduler:
      extraArgs:
        config: /etc/kubernetes/berth/scheduler.yaml
      extraVolumes:
        - name: berth
          hostPath: /etc/kubernetes/berth/scheduler.yaml
          mountPath: /etc/kubernetes/berth/scheduler.yaml
          readOnly: true
          pathType: File
        - name: berth-hooks
          hostPath: /etc/kubernetes/berth-hooks.pem
          mountPath: /etc/kubernetes/berth-hooks.pem
          readOnly: true
          pathType: File
  - |
    kind: InitConfiguration
    patches:
      directory: /etc/kubernetes/berth/patches
