# The head and four workers are the gang. Workers that the autoscaler adds start
# as room allows.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: ray
  labels:
    berth.dev/infer-gang: "true"
spec:
  enableInTreeAutoscaling: true
  rayVersion: 2.46.0
  headGroupSpec:
    rayStartParams: {}
    template:
      spec:
        schedulerName: berth
        containers:
          - name: ray-head
            image: rayproject/ray:2.46.0
            resources:
              limits: {cpu: "1", memory: 2Gi}
  workerGroupSpecs:
    - groupName: gpu
      replicas: 4
      minReplicas: 4
      maxReplicas: 8
      rayStartParams: {}
      template:
        spec:
          schedulerName: berth
          containers:
            - name: ray-worker
              image: rayproject/ray:2.46.0
              resources:
                limits: {cpu: "2", memory: 8Gi, nvidia.com/gpu: 1}
