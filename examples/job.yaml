# Four pods that start together. Berth knows that they end within an hour.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  labels:
    berth.dev/infer-gang: "true"
spec:
  parallelism: 4
  completions: 4
  completionMode: Indexed
  activeDeadlineSeconds: 3600
  template:
    spec:
      schedulerName: berth
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "600"]
          resources:
            limits: {cpu: "2", memory: 8Gi, nvidia.com/gpu: 1}
