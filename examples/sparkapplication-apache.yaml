# For Apache Spark's own operator. The driver and two executors are the gang;
# dynamic allocation adds more as room allows.
apiVersion: spark.apache.org/v1
kind: SparkApplication
metadata:
  name: etl
  labels:
    berth.dev/infer-gang: "true"
spec:
  mainClass: org.apache.spark.examples.SparkPi
  jars: local:///opt/spark/examples/jars/spark-examples.jar
  runtimeVersions:
    sparkVersion: 4.0.0
  sparkConf:
    spark.kubernetes.scheduler.name: berth
    spark.kubernetes.container.image: apache/spark:4.0.0
    spark.kubernetes.authenticate.driver.serviceAccountName: spark
    spark.dynamicAllocation.enabled: "true"
    spark.dynamicAllocation.shuffleTracking.enabled: "true"
    spark.dynamicAllocation.minExecutors: "2"
    spark.dynamicAllocation.maxExecutors: "8"
    spark.executor.cores: "2"
    spark.executor.memory: 8g
