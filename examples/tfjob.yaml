# For Kubeflow's training operator. The parameter server and the workers start
# together.
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: wide
  labels:
    berth.dev/infer-gang: "true"
spec:
  tfReplicaSpecs:
    PS:
      replicas: 1
      template:
        spec:
          schedulerName: berth
          containers:
            - name: tensorflow
              image: busybox:1.37
              command: [sleep, "600"]
              resources:
                limits: {cpu: "1", memory: 2Gi}
    Worker:
      replicas: 4
      template:
        spec:
          schedulerName: berth
          containers:
            - name: tensorflow
              image: busybox:1.37
              command: [sleep, "600"]
              resources:
                limits: {cpu: "2", memory: 8Gi, nvidia.com/gpu: 1}
