# Each pod is created once the one before it is ready. The first starts only
# when there is room for all four.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: shards
  labels:
    berth.dev/infer-gang: "true"
spec:
  replicas: 4
  serviceName: shards
  selector:
    matchLabels: {app: shards}
  template:
    metadata:
      labels: {app: shards}
    spec:
      schedulerName: berth
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "600"]
          resources:
            limits: {cpu: "2", memory: 8Gi, nvidia.com/gpu: 1}
