# Merge these settings into your kubeadm configuration. They expect this
# directory at /etc/kubernetes/berth on each control-plane node.
# For kubeadm 1.30, use kubeadm-v1beta3.yaml.
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
scheduler:
  extraArgs:
    - name: config
      value: /etc/kubernetes/berth/scheduler.yaml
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
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
patches:
  directory: /etc/kubernetes/berth/patches
