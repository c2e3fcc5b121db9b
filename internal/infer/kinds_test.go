package infer

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	aJob         = "apiVersion: batch/v1\nkind: Job\n"
	aCronJob     = "apiVersion: batch/v1\nkind: CronJob\n"
	aStatefulSet = "apiVersion: apps/v1\nkind: StatefulSet\n"
	aReplicaSet  = "apiVersion: apps/v1\nkind: ReplicaSet\n"
	aJobSet      = "apiVersion: jobset.x-k8s.io/v1alpha2\nkind: JobSet\n"
	anLWS        = "apiVersion: leaderworkerset.x-k8s.io/v1\nkind: LeaderWorkerSet\n"
	aRayCluster  = "apiVersion: ray.io/v1\nkind: RayCluster\n"
	aRayJob      = "apiVersion: ray.io/v1\nkind: RayJob\n"
	aTrainJob    = "apiVersion: trainer.kubeflow.org/v1alpha1\nkind: TrainJob\n"
	aPyTorchJob  = "apiVersion: kubeflow.org/v1\nkind: PyTorchJob\n"
	aTFJob       = "apiVersion: kubeflow.org/v1\nkind: TFJob\n"
	anMPIJob     = "apiVersion: kubeflow.org/v2beta1\nkind: MPIJob\n"
	aSpark       = "apiVersion: sparkoperator.k8s.io/v1beta2\nkind: SparkApplication\n"
	anApache     = "apiVersion: spark.apache.org/v1\nkind: SparkApplication\n"
	aFlink       = "apiVersion: flink.apache.org/v1beta1\nkind: FlinkDeployment\n"

	startedAtNoon = "\nstatus: {startTime: '2026-01-01T12:00:00Z'}"
)

// A gang shows shapes only if it holds room for members that do not exist yet.
func TestKinds(t *testing.T) {
	const (
		rayGroups = "headGroupSpec: {template: TEMPLATE}, workerGroupSpecs: [{groupName: a, replicas: 5, minReplicas: 2, maxReplicas: 4, numOfHosts: 2, template: TEMPLATE}]"
		torch     = "pytorchReplicaSpecs: {Worker: {replicas: 7, template: TEMPLATE}, Master: {template: TEMPLATE}}"
		mpi       = "mpiReplicaSpecs: {Worker: {replicas: 2, template: TEMPLATE}, Launcher: {template: TEMPLATE}}, runPolicy: {activeDeadlineSeconds: 60, cleanPodPolicy: Running}"
		flink     = "jobManager: {resource: {cpu: 0.5, memory: 1024m}}, flinkConfiguration: {taskmanager.numberOfTaskSlots: 4}, "
		fault     = "Berth cannot infer a gang from "
	)
	for name, test := range map[string]struct{ object, want string }{
		"Job":                     {aJob + "spec: {parallelism: 4, template: TEMPLATE}", "=4"},
		"Job, fewer completions":  {aJob + "spec: {parallelism: 4, completions: 3, template: TEMPLATE}", "=3"},
		"Job, defaults":           {aJob + "spec: {completions: 9, template: TEMPLATE}", "=1"},
		"Job, its last wave":      {aJob + "spec: {parallelism: 4, completions: 6, template: TEMPLATE}\nstatus: {succeeded: 4}", "=4(cpu=1)"},
		"Job, deadline":           {aJob + "spec: {activeDeadlineSeconds: 600, template: TEMPLATE}" + startedAtNoon, "=1; ends 12:10"},
		"Job, clock not started":  {aJob + "spec: {activeDeadlineSeconds: 600, suspend: true, template: TEMPLATE}", "=1; suspended"},
		"Job, minimum by hand":    {aJob + "metadata: {labels: {berth.dev/min-members: '3'}}\nspec: {parallelism: 8, template: TEMPLATE}", "=3"},
		"CronJob":                 {aCronJob + "spec: {suspend: true}", ""},
		"StatefulSet":             {aStatefulSet + "spec: {replicas: 3, template: TEMPLATE}", "=3(cpu=1)"},
		"StatefulSet, Parallel":   {aStatefulSet + "spec: {replicas: 3, podManagementPolicy: Parallel, template: TEMPLATE}", "=3"},
		"ReplicaSet":              {aReplicaSet + "spec: {replicas: 3, template: TEMPLATE}", ""},
		"ReplicaSet, for Volcano": {aReplicaSet + "metadata: {annotations: {scheduling.volcano.sh/group-min-member: '2'}}\nspec: {replicas: 3, template: TEMPLATE}", "=2"},
		"limits, sidecars and init": {aStatefulSet + `spec: {template: {spec: {
			containers: [{resources: {limits: {cpu: 4, memory: 1Gi}, requests: {cpu: 1}}}],
			initContainers: [{restartPolicy: Always, resources: {requests: {cpu: 500m}}}, {resources: {requests: {memory: 2Gi}}}]}}}`, "=1(cpu=1500m memory=2Gi)"},

		"JobSet": {aJobSet + "spec: {replicatedJobs: [{name: a, replicas: 2, template: {spec: {parallelism: 3, template: TEMPLATE}}}, {name: b}]}", "a=6 b=1"},
		"JobSet, InOrder": {aJobSet + `spec: {startupPolicy: {startupPolicyOrder: InOrder}, replicatedJobs: [
			{name: a, template: {spec: {template: TEMPLATE}}}, {name: b, template: {spec: {template: TEMPLATE}}}]}`, "a=1(cpu=1) b=1(cpu=1)"},
		"JobSet, stages": {aJobSet + `spec: {replicatedJobs: [{name: data}, {name: model},
			{name: node, dependsOn: [{name: data, status: Complete}, {name: model, status: Complete}]},
			{name: launcher, dependsOn: [{name: node, status: Ready}]},
			{name: index, dependsOn: [{name: data, status: Complete}]}]}`, "data=1() model=1(); node=1() launcher=1(); index=1()"},
		"JobSet, resumed": {aJobSet + "spec: {replicatedJobs: [{name: a, template: {spec: {template: TEMPLATE}}}]}\nstatus: {conditions: [{type: Suspended, status: 'False'}]}", "a=1(cpu=1)"},

		"LWS":              {anLWS + "spec: {replicas: 9, leaderWorkerTemplate: {size: 3, workerTemplate: TEMPLATE}}", "leader=1 worker=2"},
		"LWS, LeaderReady": {anLWS + "spec: {startupPolicy: LeaderReady, leaderWorkerTemplate: {size: 3, leaderTemplate: {}, workerTemplate: TEMPLATE}}", "leader=1() worker=2(cpu=1)"},

		"RayCluster":              {aRayCluster + "spec: {" + rayGroups + "}", "headgroup=1 a=8"},
		"RayCluster, autoscaling": {aRayCluster + "spec: {enableInTreeAutoscaling: true, " + rayGroups + "}", "headgroup=1 a=4"},
		"RayCluster, suspended":   {aRayCluster + "spec: {suspend: true, workerGroupSpecs: [{groupName: a, replicas: 2, suspend: true}]}", "headgroup=1 a=0; suspended"},
		"RayJob": {aRayJob + "spec: {activeDeadlineSeconds: 60, rayClusterSpec: {enableInTreeAutoscaling: true, " + rayGroups + "}}" + startedAtNoon,
			"headgroup=1(cpu=1500m memory=512Mi) a=4(cpu=1) submitter=1(cpu=500m memory=200Mi)"},
		"RayJob, shuts down": {aRayJob + "spec: {submissionMode: HTTPMode, activeDeadlineSeconds: 60, shutdownAfterJobFinishes: true, ttlSecondsAfterFinished: 120, rayClusterSpec: {}}" + startedAtNoon,
			"headgroup=1; ends 12:03"},
		"RayJob, another's cluster": {aRayJob + "spec: {clusterSelector: {ray.io/cluster: c}, rayClusterSpec: {}}", ""},

		"TrainJob":          {aTrainJob + "metadata: {creationTimestamp: '2026-01-01T12:00:00Z'}\nspec: {activeDeadlineSeconds: 60}", "ends 12:01"},
		"TrainJob, resumed": {aTrainJob + "spec: {activeDeadlineSeconds: 60}\nstatus: {conditions: [{type: Suspended, status: 'False', lastTransitionTime: '2026-01-01T13:00:00Z'}]}", "ends 13:01"},

		"PyTorchJob":                  {aPyTorchJob + "spec: {" + torch + "}", "master=1 worker=7"},
		"PyTorchJob, elastic":         {aPyTorchJob + "spec: {elasticPolicy: {minReplicas: 3}, " + torch + "}", "master=1 worker=2"},
		"PyTorchJob, minAvailable":    {aPyTorchJob + "spec: {elasticPolicy: {minReplicas: 3}, runPolicy: {schedulingPolicy: {minAvailable: 5}}, " + torch + "}", "master=1 worker=4"},
		"PyTorchJob, pods outlive it": {aPyTorchJob + "spec: {runPolicy: {activeDeadlineSeconds: 60}, " + torch + "}" + startedAtNoon, "master=1 worker=7"},
		"TFJob":                       {aTFJob + "spec: {runPolicy: {suspend: true}, tfReplicaSpecs: {worker: {replicas: 2}, PS: {}, Chief: {}}}", "chief=1 ps=1 worker=2; suspended"},
		"MPIJob":                      {anMPIJob + "spec: {" + mpi + "}" + startedAtNoon, "launcher=1 worker=2; ends 12:01"},
		"MPIJob, launcher last":       {anMPIJob + "spec: {launcherCreationPolicy: WaitForWorkersReady, " + mpi + "}" + startedAtNoon, "launcher=1(cpu=1) worker=2(cpu=1)"},

		"Spark, defaults": {aSpark + "spec: {type: Scala}", "driver=1(cpu=1 memory=1408Mi) executor=2(cpu=1 memory=1408Mi)"},
		"Spark, Python": {aSpark + `spec: {type: Python, driver: {coreRequest: 500m, memory: 2g, memoryOverhead: "512"},
			sparkConf: {spark.executor.pyspark.memory: 1g, spark.memory.offHeap.enabled: "true", spark.memory.offHeap.size: 1g},
			executor: {instances: 3, cores: 4, memory: 10g, gpu: {name: nvidia.com/gpu, quantity: 1}, sidecars: [{resources: {requests: {cpu: 1}}}]}}`,
			"driver=1(cpu=500m memory=2560Mi) executor=3(cpu=5 memory=16Gi nvidia.com/gpu=1)"},
		"Spark, dynamic": {aSpark + "spec: {executor: {instances: 9}, dynamicAllocation: {enabled: true, minExecutors: 1, initialExecutors: 5}}",
			"driver=1(cpu=1 memory=1408Mi) executor=1(cpu=1 memory=1408Mi)"},
		"Spark, Apache's operator": {anApache + `spec: {sparkConf: {spark.executor.instances: "5", spark.executor.memory: 20g, spark.executor.memoryOverheadFactor: "0.2",
			spark.executor.resource.gpu.vendor: nvidia.com, spark.executor.resource.gpu.amount: "2"}}`, "driver=1(cpu=1 memory=1408Mi) executor=5(cpu=1 memory=24Gi nvidia.com/gpu=2)"},

		"Flink":             {aFlink + "spec: {" + flink + "taskManager: {resource: {cpu: 2, memory: 1.5Gi}}, job: {parallelism: 9}}", "jobmanager=1(cpu=500m memory=1Gi) taskmanager=3(cpu=2 memory=1536Mi)"},
		"Flink, a session":  {aFlink + "spec: {" + flink + "}", "jobmanager=1(cpu=500m memory=1Gi) taskmanager=0(cpu=1)"},
		"Flink, suspended":  {aFlink + "spec: {" + flink + "job: {parallelism: 9, state: suspended}}", "jobmanager=1(cpu=500m memory=1Gi) taskmanager=0(cpu=1)"},
		"Flink, standalone": {aFlink + "spec: {" + flink + "mode: standalone, taskManager: {replicas: 2}}", "jobmanager=1 taskmanager=2"},

		"a count that is text": {aRayCluster + "spec: {workerGroupSpecs: [{replicas: two}]}", fault + "RayCluster w: spec.workerGroupSpecs.replicas cannot be a JSON string"},
		"too many":             {aJob + "spec: {parallelism: 100000}", fault + `Job w: role "pod": 100000 is not a number of members from 0 to 20000`},
		"a negative count":     {anLWS + "spec: {leaderWorkerTemplate: {size: 0}}", fault + `LeaderWorkerSet w: role "worker": -1 is not a number of members from 0 to 20000`},
		"one name twice":       {aJobSet + "spec: {replicatedJobs: [{name: a}, {name: a}]}", fault + `JobSet w: two roles are named "a"`},
		"a bad quantity": {aJob + "spec: {template: {spec: {containers: [{resources: {limits: {memory: 4GB}}}]}}}",
			fault + `Job w: role "pod": memory: "4GB" is not a quantity of zero or more, such as 500m or 2Gi`},
		"an absurd quantity": {aJob + "spec: {template: {spec: {containers: [{resources: {limits: {cpu: '1e-999999999'}}}]}}}",
			fault + `Job w: role "pod": cpu: "1e-999999999" is out of range`},
		"a bad size":    {aSpark + "spec: {executor: {memory: 1.5g}}", fault + `SparkApplication w: spark.executor.memory: "1.5g" is not a size such as 512m or 4g`},
		"no slots":      {aFlink + "spec: {flinkConfiguration: {taskmanager.numberOfTaskSlots: 0}, job: {}}", fault + `FlinkDeployment w: taskmanager.numberOfTaskSlots: "0" is not a whole number of 1 or more`},
		"a bad timeout": {aJob + "metadata: {annotations: {berth.dev/timeout: soon}}", fault + `Job w: berth.dev/timeout: "soon" is not a positive duration with a unit, such as 90s or 15m`},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(test.want, describe(read(t, strings.ReplaceAll(test.object, "\t", " ")))); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestMissingMembersMayUseTaintedDeviceNodes(t *testing.T) {
	shape := read(t, aStatefulSet+"spec: {template: {spec: {containers: [{resources: {limits: {nvidia.com/gpu: 1}}}]}}}").stages[0].whole.Groups[0].Shape
	for key, want := range map[string]bool{"nvidia.com/gpu": true, "dedicated": false} {
		node := &v1.Node{Spec: v1.NodeSpec{Taints: []v1.Taint{{Key: key, Value: "present", Effect: v1.TaintEffectNoSchedule}}}}
		if got := shape.Allows(node); got != want {
			t.Errorf("a node tainted %s is allowed: %t", key, got)
		}
	}
}

func TestReadDriver(t *testing.T) {
	const client = "spark-submit --master k8s://https://api --conf spark.kubernetes.driver.pod.name=$POD "
	for name, test := range map[string]struct{ script, want string }{
		"options":            {client + "--num-executors 3 --executor-memory=10g --executor-cores 2 job.jar", "driver=1(cpu=3) executor=3(cpu=2 memory=11Gi)"},
		"settings in quotes": {client + "\\\n  --conf 'spark.executor.instances=2' -c spark.executor.pyspark.memory=\"640m\" job.py", "driver=1(cpu=3) executor=2(cpu=1 memory=2Gi)"},
		"no count":           {client + "job.jar", ""},
		"a variable":         {client + "--num-executors 3 --executor-cores $CORES job.jar", ""},
		"cluster mode":       {client + "--deploy-mode cluster --num-executors 3 job.jar", ""},
		"not their owner":    {"spark-submit --master k8s://https://api --num-executors 3 job.jar", ""},
		"cut short":          {"spark-submit --conf", ""},
		"another program":    {"sleep 10", ""},
	} {
		t.Run(name, func(t *testing.T) {
			var got string
			if driver := ReadDriver(driverPod(test.script)); driver != nil {
				got = describe(driver)
			}
			if got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func driverPod(script string) *v1.Pod {
	pod := &v1.Pod{Spec: v1.PodSpec{Containers: []v1.Container{{
		Command: []string{"sh", "-c"}, Args: []string{script},
		Resources: v1.ResourceRequirements{Requests: v1.ResourceList{v1.ResourceCPU: resource.MustParse("3")}},
	}}}}
	pod.Namespace, pod.Name, pod.UID = "ns", "driver", "driver"
	return pod
}

func TestConfiguredKinds(t *testing.T) {
	const (
		header = "{apiVersion: example.com/v1, kind: Sim, resource: sims, "
		sim    = "apiVersion: example.com/v1\nkind: Sim\nspec: {paused: true, size: 3, name: x, pod: TEMPLATE, tasks: [{id: a, size: 2, pod: TEMPLATE}, {id: b, pod: TEMPLATE}]}"
	)
	for name, test := range map[string]struct{ description, want string }{
		"one role":      {header + "suspend: spec.paused, roles: [{count: .spec.size, template: spec.pod}]}", "=3; suspended"},
		"a list":        {header + "inOrder: true, roleLabel: task, roles: [{each: spec.tasks, name: id, count: size, template: pod}]}", "a=2(cpu=1) b=1(cpu=1)"},
		"a wrong path":  {header + "roles: [{template: spec.template}]}", "Berth cannot infer a gang from Sim w: spec.template is missing"},
		"a wrong count": {header + "roles: [{count: spec.name, template: spec.pod}]}", "Berth cannot infer a gang from Sim w: spec.name is not a whole number"},
		"no roleLabel":  {header + "roles: [{name: a, template: x}, {name: b, template: x}]}", "several roles need a name each, and a roleLabel that has it on their pods"},
		"no roles":      {header + "}", "it has no roles"},
		"no group":      {"{apiVersion: v1}", `apiVersion "v1" is not of the form example.com/v1`},
		"a misspelling": {header + "role: []}", `error unmarshaling JSON: while decoding JSON: json: unknown field "role"`},
	} {
		t.Run(name, func(t *testing.T) {
			var got string
			if kind, err := ParseKind(test.description); err != nil {
				got = err.Error()
			} else {
				got = describe(kind.Read(object(t, sim)))
			}
			if got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}
