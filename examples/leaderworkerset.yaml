# Each group, of a leader and three workers, is a gang.
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  name: serve
  labels:
    berth.dev/infer-gang: "true"
spec:
  replicas: 1
  startupPolicy: LeaderReady
  leaderWorkerTemplate:
    size: 4
    workerTemplate:
      spec:
        schedulerName: berth
        containers:
          - name: main
            image: busybox:1.37
            command: [sleep, "600"]
            resources:
              limits: {cpu: "2", memory: 8Gi, nvidia.com/gpu: 1}
