# A driver in client mode. Berth reads its executors from the command line.
apiVersion: v1
kind: Pod
metadata:
  name: etl
  labels:
    berth.dev/infer-gang: "true"
spec:
  schedulerName: berth
  serviceAccountName: spark
  restartPolicy: Never
  containers:
    - name: driver
      image: spark:3.5.3
      command:
        - /opt/spark/bin/spark-submit
        - --master=k8s://https://kubernetes.default.svc
        - --num-executors=4
        - --executor-cores=2
        - --executor-memory=8g
        - --conf=spark.kubernetes.driver.pod.name=etl
        - --conf=spark.driver.host=$(POD_IP)
        - --conf=spark.kubernetes.scheduler.name=berth
        - --conf=spark.kubernetes.container.image=spark:3.5.3
        - --class=org.apache.spark.examples.SparkPi
        - /opt/spark/examples/jars/spark-examples_2.12-3.5.3.jar
      env:
        - name: POD_IP
          valueFrom: {fieldRef: {fieldPath: status.podIP}}
      resources:
        limits: {cpu: "1", memory: 2Gi}
