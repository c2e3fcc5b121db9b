# For Kubeflow's Spark operator. The driver starts only when there is room for
# its executors.
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: etl
  labels:
    berth.dev/infer-gang: "true"
spec:
  type: Scala
  mode: cluster
  image: spark:3.5.3
  sparkVersion: 3.5.3
  mainClass: org.apache.spark.examples.SparkPi
  mainApplicationFile: local:///opt/spark/examples/jars/spark-examples_2.12-3.5.3.jar
  sparkConf:
    spark.kubernetes.scheduler.name: berth
  driver:
    cores: 1
    memory: 1g
    serviceAccount: spark
  executor:
    instances: 4
    cores: 2
    memory: 8g
