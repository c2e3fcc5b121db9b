# The workers are created once the driver is ready, and room is held for them
# until then. The report runs after they have completed, so it is not in their
# gang.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: pipeline
  labels:
    berth.dev/infer-gang: "true"
spec:
  replicatedJobs:
    - name: driver
      template:
        spec:
          template:
            spec:
              schedulerName: berth
              restartPolicy: Never
              containers:
                - name: main
                  image: busybox:1.37
                  command: [sleep, "600"]
                  resources:
                    limits: {cpu: "1", memory: 2Gi}
    - name: workers
      dependsOn: [{name: driver, status: Ready}]
      template:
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
    - name: report
      dependsOn: [{name: workers, status: Complete}]
      template:
        spec:
          template:
            spec:
              schedulerName: berth
              restartPolicy: Never
              containers:
                - name: main
                  image: busybox:1.37
                  command: [sleep, "600"]
                  resources:
                    limits: {cpu: "1", memory: 2Gi}
