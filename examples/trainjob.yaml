# For Kubeflow Trainer. The gang is the JobSet that it makes from these two.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainingRuntime
metadata:
  name: torch
spec:
  mlPolicy:
    numNodes: 1
    torch: {}
  template:
    spec:
      replicatedJobs:
        - name: node
          template:
            metadata:
              labels:
                trainer.kubeflow.org/trainjob-ancestor-step: trainer
            spec:
              template:
                spec:
                  schedulerName: berth
                  containers:
                    - name: node
                      image: busybox:1.37
                      command: [sleep, "600"]
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: finetune
  labels:
    berth.dev/infer-gang: "true"
spec:
  runtimeRef: {kind: TrainingRuntime, name: torch}
  trainer:
    numNodes: 4
    resourcesPerNode:
      limits: {cpu: "2", memory: 8Gi, nvidia.com/gpu: 1}
