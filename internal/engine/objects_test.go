package engine

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/resources"
)

func resourcesOf(options settings) v1.ResourceList {
	list := v1.ResourceList{v1.ResourceCPU: resource.MustParse(cmp.Or(options["cpu"], "1"))}
	if options.has("memory") {
		list[v1.ResourceMemory] = resource.MustParse(options["memory"])
	}
	if options.has("gpu") {
		list["example.com/gpu"] = resource.MustParse(options["gpu"])
	}
	return list
}

func (w *world) setNode(name string, options settings) {
	n := w.nodes[name].DeepCopy()
	if n == nil {
		n = &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(w.now), Labels: map[string]string{v1.LabelHostname: name}}}
	}
	if options.has("cpu") {
		n.Status.Allocatable = resourcesOf(options)
		n.Status.Allocatable[v1.ResourcePods] = resource.MustParse(cmp.Or(options["pods"], "110"))
	}
	for _, key := range []string{"rack", "zone"} {
		if options.has(key) {
			n.Labels[key] = options[key]
		}
	}
	if options.has("model") {
		n.Labels[modelLabel] = options["model"]
	}
	n.Spec.Unschedulable, n.Spec.Taints = options["is"] == "cordoned", nil
	if options["is"] == "unreachable" {
		n.Spec.Taints = []v1.Taint{{Key: v1.TaintNodeUnreachable, Effect: v1.TaintEffectNoSchedule}}
	}
	if options["is"] == "tainted" {
		n.Spec.Taints = []v1.Taint{{Key: "team", Value: "ml", Effect: v1.TaintEffectNoSchedule}}
	}
	w.nodes[name] = n
	w.engine.SetNode(ReadNode(n))
}

func (w *world) identify(p *v1.Pod) {
	w.created++
	p.ResourceVersion = strconv.Itoa(w.created)
	p.UID, p.CreationTimestamp = types.UID(fmt.Sprintf("%s-%d", p.Name, w.created)), metav1.NewTime(w.now)
}

// setPod creates a pod or changes it.
func (w *world) setPod(name string, options settings) {
	p := w.pods[w.realName(name)]
	if p == nil {
		p = w.newPod(name, options)
	}
	changePod(p, options)
	w.publish(p)
}

func (w *world) newPod(name string, options settings) *v1.Pod {
	p := &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: cmp.Or(options["namespace"], "ns"), Name: name, Labels: map[string]string{}, Annotations: map[string]string{}},
		Spec:       v1.PodSpec{SchedulerName: options["scheduler"], Containers: []v1.Container{{Resources: v1.ResourceRequirements{Requests: resourcesOf(options)}}}},
	}
	w.identify(p)
	if options.has("daemon") {
		if !options.has("of") {
			w.setDaemonSet(name, options)
		}
		set := cmp.Or(options["of"], name)
		p.OwnerReferences = []metav1.OwnerReference{ownedBy("DaemonSet", set, types.UID(set))}
	}
	if options.has("owner") {
		p.OwnerReferences = []metav1.OwnerReference{ownedBy("Pod", options["owner"], w.pod(options["owner"]).UID)}
	}
	changePod(p, options)
	return p
}

func ownedBy(kind, name string, uid types.UID) metav1.OwnerReference {
	return metav1.OwnerReference{Kind: kind, Name: name, UID: uid, Controller: new(true)}
}

func changePod(p *v1.Pod, options settings) {
	for key, value := range options {
		switch key {
		case "cpu":
			p.Spec.Containers[0].Resources.Requests = resourcesOf(options)
		case "gang", "queue":
			p.Labels["berth.dev/"+key] = value
		case "min":
			p.Labels["berth.dev/min-members"] = value
		case "podgroup":
			p.Labels["scheduling.x-k8s.io/pod-group"] = value
		case "borrow", "timeout", "on-timeout", "ready-timeout", "degraded-timeout", "topology", "prefer-topology", "mix-models":
			p.Annotations["berth.dev/"+key] = value
		case "group":
			p.Annotations["berth.dev/task-group"] = value
		case "groups":
			p.Annotations["berth.dev/task-groups"] = taskGroups(value)
		case "job":
			p.OwnerReferences = []metav1.OwnerReference{ownedBy("Job", value, types.UID(value))}
		case "of-job":
			p.OwnerReferences = ownerReference("batch/v1", "Job", value)
		case "of-set":
			p.OwnerReferences = ownerReference("apps/v1", "StatefulSet", value)
		case "priority":
			p.Spec.Priority = new(int32(must(strconv.ParseInt(value, 10, 32))))
		case "deadline":
			p.Spec.ActiveDeadlineSeconds, p.Spec.TerminationGracePeriodSeconds = new(must(strconv.ParseInt(value, 10, 64))), new(int64(0))
		case "on":
			p.Spec.NodeName = value
		case "rack":
			p.Spec.NodeSelector = map[string]string{"rack": value}
		case "slices", "index":
			// The number that ends the pod's name is its index.
			if index := p.Name[len(strings.TrimRight(p.Name, "0123456789")):]; index != "" {
				p.Labels["berth.dev/index"] = index
			}
			if topology, size, sliced := strings.Cut(value, ":"); sliced {
				p.Annotations["berth.dev/slice-topology"], p.Annotations["berth.dev/slice-size"] = topology, size
			}
		case "models":
			acceptModels(p, strings.Split(value, ","))
		case "account":
			p.Spec.ServiceAccountName = value
		case "class":
			p.Spec.PriorityClassName = value
		case "port":
			p.Spec.Containers[0].Ports = []v1.ContainerPort{{HostPort: int32(must(strconv.ParseInt(value, 10, 32)))}}
		case "grace":
			p.Spec.TerminationGracePeriodSeconds = new(must(strconv.ParseInt(value, 10, 64)))
		case "nominated":
			p.Status.NominatedNodeName = value
		case "yunikorn-groups":
			p.Annotations["yunikorn.apache.org/task-groups"] = taskGroups(value)
		case "says":
			p.Status.Conditions = []v1.PodCondition{{Type: v1.PodScheduled, Reason: v1.PodReasonUnschedulable, Message: strings.ReplaceAll(value, "_", " ")}}
		case "revision":
			p.Labels["controller-revision-hash"] = value
		case "daemon":
			pinTo(p, value)
		case "is":
			for state := range strings.SplitSeq(value, ",") {
				setState(p, state)
			}
		}
	}
}

// taskGroups turns "driver:1x2,executor:4x1:rack:2" into JSON. The last two parts are for slices.
func taskGroups(short string) string {
	var groups []string
	for group := range strings.SplitSeq(short, ",") {
		name, size, _ := strings.Cut(group, ":")
		count, cpu, _ := strings.Cut(size, "x")
		cpu, slicing, _ := strings.Cut(cpu, ":")
		if topology, size, sliced := strings.Cut(slicing, ":"); sliced {
			slicing = fmt.Sprintf(`,"sliceTopology":%q,"sliceSize":%s`, topology, size)
		}
		groups = append(groups, fmt.Sprintf(`{"name":%q,"minMember":%s,"minResource":{"cpu":%q}%s}`, name, count, cpu, slicing))
	}
	return "[" + strings.Join(groups, ",") + "]"
}

const modelLabel = "nvidia.com/gpu.product"

// acceptModels has a pod require one of some models, and prefer them in the order given.
func acceptModels(p *v1.Pod, models []string) {
	oneOf := func(models ...string) v1.NodeSelectorTerm {
		return v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{{Key: modelLabel, Operator: v1.NodeSelectorOpIn, Values: models}}}
	}
	affinity := &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{oneOf(models...)}}}
	for i, model := range models {
		term := v1.PreferredSchedulingTerm{Weight: int32(len(models) - i), Preference: oneOf(model)}
		affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution, term)
	}
	p.Spec.Affinity = &v1.Affinity{NodeAffinity: affinity}
}

func pinTo(p *v1.Pod, node string) {
	p.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{
		NodeSelectorTerms: []v1.NodeSelectorTerm{{MatchFields: []v1.NodeSelectorRequirement{{Key: "metadata.name", Operator: v1.NodeSelectorOpIn, Values: []string{node}}}}},
	}}}
}

func setState(p *v1.Pod, state string) {
	switch state {
	case "unschedulable":
		p.Status.Conditions = []v1.PodCondition{{Type: v1.PodScheduled, Status: v1.ConditionFalse, Reason: v1.PodReasonUnschedulable}}
	case "stuck":
		p.Status.Conditions = []v1.PodCondition{{Type: v1.PodScheduled, Reason: v1.PodReasonUnschedulable, Message: `persistentvolumeclaim "data" not found`}}
		p.Spec.Volumes = []v1.Volume{{VolumeSource: v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	case "succeeded":
		p.Status.Phase = v1.PodSucceeded
	case "failed":
		p.Status.Phase = v1.PodFailed
	case "terminating":
		p.DeletionTimestamp = cmp.Or(p.DeletionTimestamp, &metav1.Time{}) // publish gives it its time
	case "preempted":
		p.Status.Conditions = []v1.PodCondition{{Type: v1.DisruptionTarget, Status: v1.ConditionTrue, Reason: v1.PodReasonPreemptionByScheduler}}
	case "started":
		p.Status.StartTime = &metav1.Time{} // publish gives it its time
	case "pending":
		p.Status.Phase = v1.PodPending
	case "unready":
		p.Status.Phase, p.Status.Conditions = v1.PodRunning, nil
	case "failing-probes":
		p.Status.Phase, p.Status.Conditions = v1.PodRunning, []v1.PodCondition{{Type: v1.PodReady, Status: v1.ConditionFalse}}
	case "ready":
		p.Status.Phase, p.Status.Conditions = v1.PodRunning, []v1.PodCondition{{Type: v1.PodReady, Status: v1.ConditionTrue}}
	case "gated":
		p.Spec.SchedulingGates = []v1.PodSchedulingGate{{Name: Gate}}
	case "held-back":
		p.Spec.SchedulingGates = []v1.PodSchedulingGate{{Name: "example.com/hold"}}
	case "claiming":
		p.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "device", ResourceClaimName: new("device")}}
	case "polite":
		p.Spec.PreemptionPolicy = new(v1.PreemptNever)
	case "movable":
		p.Annotations["karpenter.sh/do-not-disrupt"] = "false"
	case "protected":
		p.Annotations["yunikorn.apache.org/allow-preemption"] = "false"
	case "apart":
		p.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{
			TopologyKey:   v1.LabelHostname,
			LabelSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "berth.dev/gang", Operator: metav1.LabelSelectorOpExists}}},
		}}}}
	default:
		panic("unknown state " + state)
	}
}

func (w *world) setBudget(gangName string, options settings) {
	var policy *policyv1.UnhealthyPodEvictionPolicyType
	if options["unready"] == "allow" {
		policy = new(policyv1.AlwaysAllow)
	}
	w.engine.SetBudget(&policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: gangName},
		Spec:       policyv1.PodDisruptionBudgetSpec{UnhealthyPodEvictionPolicy: policy, Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"berth.dev/gang": gangName}}},
		Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: int32(must(strconv.ParseInt(options["allowed"], 10, 32)))},
	})
}

func (w *world) setPodGroup(name string, options settings) {
	declaration := &gang.Declaration{Groups: []gang.Group{{Min: must(strconv.Atoi(options["min"]))}}, Queue: options["queue"], Fingerprint: fmt.Sprint(options)}
	if options["min"] == "0" {
		declaration = nil
	}
	if options.has("cpu") {
		declaration.Quota = resources.FromList(resourcesOf(options))
	}
	w.engine.SetPodGroup(gang.PodGroup{Key: gang.PodGroupKey{Dialect: gang.Coscheduling, Namespace: "ns", Name: name}, Declaration: declaration, DisruptAll: options["disrupt"] == "all"})
}

func (w *world) setDaemonSet(name string, options settings) {
	w.daemonSets[types.UID(name)] = cmp.Or(options["namespace"], "ns")
	w.engine.SetDaemonSet(w.daemonSets[types.UID(name)], types.UID(name))
}

func (w *world) deleteDaemonSet(name string, _ settings) {
	delete(w.daemonSets, types.UID(name))
	w.engine.DeleteDaemonSet(types.UID(name))
}

func (w *world) setJob(name string, options settings) {
	w.jobs[types.UID(name)] = Job{UID: types.UID(name), SurvivesEviction: options["retries"] != "no"}
	w.engine.SetJob(w.jobs[types.UID(name)])
}
