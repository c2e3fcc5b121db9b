# The settings of kubeadm.yaml for kubeadm 1.30, which does not know v1beta4.
apiVersion: kubeadm.k8s.io/v1beta3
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
---
apiVersion: kubeadm.k8s.io/v1beta3
kind: InitConfiguration
patches:
  directory: /etc/kubernetes/berth/patches
