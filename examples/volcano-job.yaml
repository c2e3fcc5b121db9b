# For Volcano's job controller. It needs no label, since it makes a PodGroup.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: ring
spec:
  schedulerName: berth
  queue: default
  minAvailable: 4
  tasks:
    - name: worker
      replicas: 4
      minAvailable: 4
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox:1.37
              command: [sleep, "600"]
              resources:
                limits: {cpu: "2", memory: 8Gi, nvidia.com/gpu: 1}
