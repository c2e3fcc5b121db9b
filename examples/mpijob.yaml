# The launcher is created once the workers are ready, and room is held for it
# until then.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: allreduce
  labels:
    berth.dev/infer-gang: "true"
spec:
  launcherCreationPolicy: WaitForWorkersReady
  runPolicy:
    cleanPodPolicy: Running
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        spec:
          schedulerName: berth
          containers:
            - name: launcher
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
            - name: worker
              image: busybox:1.37
              command: [sleep, "600"]
              resources:
                limits: {cpu: "2", memory: 8Gi, nvidia.com/gpu: 1}
