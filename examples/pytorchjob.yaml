# For Kubeflow's training operator. The master and its workers start together.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: resnet
  labels:
    berth.dev/infer-gang: "true"
spec:
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      template:
        spec:
          schedulerName: berth
          containers:
            - name: pytorch
              image: busybox:1.37
              command: [sleep, "600"]
              resources:
                limits: {cpu: "2", memory: 8Gi, nvidia.com/gpu: 1}
    Worker:
      replicas: 3
      template:
        spec:
          schedulerName: berth
          containers:
            - name: pytorch
              image: busybox:1.37
              command: [sleep, "600"]
              resources:
                limits: {cpu: "2", memory: 8Gi, nvidia.com/gpu: 1}
