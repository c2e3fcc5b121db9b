# The JobManager starts only when there is room for the four TaskManagers that
# it will ask for.
apiVersion: flink.apache.org/v1beta1
kind: FlinkDeployment
metadata:
  name: stream
  labels:
    berth.dev/infer-gang: "true"
spec:
  image: flink:1.20
  flinkVersion: v1_20
  serviceAccount: flink
  flinkConfiguration:
    taskmanager.numberOfTaskSlots: "2"
  podTemplate:
    spec:
      schedulerName: berth
      containers:
        - name: flink-main-container
  jobManager:
    resource: {cpu: 1, memory: 2048m}
  taskManager:
    resource: {cpu: 2, memory: 4096m}
  job:
    jarURI: local:///opt/flink/examples/streaming/StateMachineExample.jar
    parallelism: 7
