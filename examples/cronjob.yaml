# Each Job that it creates is a gang of four.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: nightly
  labels:
    berth.dev/infer-gang: "true"
spec:
  schedule: "0 2 * * *"
  jobTemplate:
    spec:
      parallelism: 4
      completions: 4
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
