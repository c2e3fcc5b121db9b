# The gang is the head, the workers, and the submitter that comes once they are
# ready.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: tune
  labels:
    berth.dev/infer-gang: "true"
spec:
  entrypoint: python -c 'import ray; print(ray.cluster_resources())'
  shutdownAfterJobFinishes: true
  submitterPodTemplate:
    spec:
      schedulerName: berth
      restartPolicy: Never
      containers:
        - name: submitter
          image: rayproject/ray:2.46.0
          resources:
            limits: {cpu: "1", memory: 2Gi}
  rayClusterSpec:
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
