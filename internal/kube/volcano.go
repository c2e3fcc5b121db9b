package kube

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"go.uber.org/zap"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/infer"
)

var volcanoPodGroups = schema.GroupVersionResource{Group: "scheduling.volcano.sh", Version: "v1beta1", Resource: "podgroups"}

// volcanoStatus is the part of a Volcano PodGroup's status that Berth writes.
type volcanoStatus struct {
	Phase     string `json:"phase"`
	Running   int64  `json:"running"`
	Succeeded int64  `json:"succeeded"`
	Failed    int64  `json:"failed"`
}

// volcanoGroup is one version of a Volcano PodGroup.
type volcanoGroup struct {
	version   string
	minMember int64
	status    volcanoStatus
}

func readVolcanoGroup(object *unstructured.Unstructured) volcanoGroup {
	number := func(fields ...string) int64 {
		value, _, _ := unstructured.NestedInt64(object.Object, fields...)
		return value
	}
	phase, _, _ := unstructured.NestedString(object.Object, "status", "phase")
	return volcanoGroup{
		version: object.GetResourceVersion(), minMember: number("spec", "minMember"),
		status: volcanoStatus{phase, number("status", "running"), number("status", "succeeded"), number("status", "failed")},
	}
}

// wantedStatus never goes back to Pending, which would stop the controllers
// that wait for it from replacing a pod. Whose turn it is, Berth decides on pods.
func (g volcanoGroup) wantedStatus(pods map[types.UID]v1.PodPhase) volcanoStatus {
	if len(pods) == 0 {
		status := g.status
		// Any other phase may be about pods that Berth does not serve.
		if status.Phase == "" || status.Phase == "Pending" {
			status.Phase = "Inqueue"
		}
		return status
	}
	counts := map[v1.PodPhase]int64{}
	for _, phase := range pods {
		counts[phase]++
	}
	status := volcanoStatus{"Inqueue", counts[v1.PodRunning], counts[v1.PodSucceeded], counts[v1.PodFailed]}
	switch ended := status.Succeeded + status.Failed; {
	case status.Running+ended < max(g.minMember, 1):
	case ended == int64(len(pods)):
		status.Phase = "Completed"
	default:
		status.Phase = "Running"
	}
	return status
}

// volcanoStatuses writes the status of Volcano's PodGroups in its scheduler's
// place. Volcano Jobs and Kubeflow's training operator create no pod without it.
//
// Volcano's scheduler leaves no mark on a group that it keeps Pending, and by
// default takes no Lease. So its pod is the sign that it is still in charge.
type volcanoStatuses struct {
	log    *zap.Logger
	groups map[types.NamespacedName]volcanoGroup
	// members are the pods that Berth serves. A bound one counts as running.
	members    map[types.NamespacedName]map[types.UID]v1.PodPhase
	groupOf    map[types.UID]types.NamespacedName
	schedulers map[types.UID]bool
	// written is the version of a group that the last write was meant for.
	written map[types.NamespacedName]string
	stale   []types.NamespacedName
}

func newVolcanoStatuses(log *zap.Logger) *volcanoStatuses {
	return &volcanoStatuses{
		log:        log,
		groups:     map[types.NamespacedName]volcanoGroup{},
		members:    map[types.NamespacedName]map[types.UID]v1.PodPhase{},
		groupOf:    map[types.UID]types.NamespacedName{},
		schedulers: map[types.UID]bool{},
		written:    map[types.NamespacedName]string{},
	}
}

func (v *volcanoStatuses) setGroup(key types.NamespacedName, group volcanoGroup) {
	v.groups[key], v.stale = group, append(v.stale, key)
}

func (v *volcanoStatuses) deleteGroup(key types.NamespacedName) {
	delete(v.groups, key)
	delete(v.written, key)
}

func (v *volcanoStatuses) setPod(pod *engine.Pod, lineage infer.Pod, served bool) {
	wasScheduler := v.schedulers[pod.UID]
	v.deletePod(pod)
	phase := pod.Phase()
	if ended := phase == v1.PodSucceeded || phase == v1.PodFailed; !ended && lineage.Labels.Get("app") == "volcano-scheduler" {
		if v.schedulers[pod.UID] = true; !wasScheduler {
			v.log.Info("Leaving the status of Volcano's PodGroups to its scheduler", zap.Stringer("pod", pod.PodRef))
		}
	}
	if group := lineage.Membership.PodGroup; served && group.Dialect == gang.Volcano {
		key := types.NamespacedName{Namespace: group.Namespace, Name: group.Name}
		if v.members[key] == nil {
			v.members[key] = map[types.UID]v1.PodPhase{}
		}
		v.members[key][pod.UID], v.groupOf[pod.UID], v.stale = phase, key, append(v.stale, key)
	}
}

func (v *volcanoStatuses) deletePod(pod *engine.Pod) {
	if v.schedulers[pod.UID] {
		delete(v.schedulers, pod.UID)
		v.stale = slices.AppendSeq(v.stale, maps.Keys(v.groups))
	}
	key, isMember := v.groupOf[pod.UID]
	if !isMember {
		return
	}
	delete(v.groupOf, pod.UID)
	if delete(v.members[key], pod.UID); len(v.members[key]) == 0 {
		delete(v.members, key)
	}
	v.stale = append(v.stale, key)
}

// volcanoWrite replaces the status of one version of a group.
type volcanoWrite struct {
	key     types.NamespacedName
	version string
	status  volcanoStatus
}

// writes returns at most one write for each version of a group. The watch then
// brings the next version, so a burst of pods costs few writes.
func (v *volcanoStatuses) writes() (writes []volcanoWrite) {
	stale := v.stale
	if v.stale = nil; len(v.schedulers) > 0 {
		return nil
	}
	for _, key := range stale {
		group, exists := v.groups[key]
		if !exists || v.written[key] == group.version {
			continue
		}
		if status := group.wantedStatus(v.members[key]); status != group.status {
			v.written[key] = group.version
			writes = append(writes, volcanoWrite{key, group.version, status})
		}
	}
	return writes
}

func (t *term) writeVolcanoStatuses() {
	writes := t.volcano.writes()
	if !t.service.options.WriteVolcanoStatus {
		return
	}
	for _, w := range writes {
		t.writer.queue.add("PodGroup "+w.key.String(), write{what: "write a PodGroup's status", try: with(t.service.patchVolcanoStatus, w)})
	}
}

// patchVolcanoStatus patches the whole object: the CRD has no status subresource.
func (s *Service) patchVolcanoStatus(ctx context.Context, w volcanoWrite) error {
	data, err := json.Marshal(struct {
		Metadata metadataPatch `json:"metadata"`
		Status   volcanoStatus `json:"status"`
	}{metadataPatch{ResourceVersion: w.version}, w.status})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	_, err = s.clients.dynamic.Resource(volcanoPodGroups).Namespace(w.key.Namespace).Patch(ctx, w.key.Name, types.MergePatchType, data, metav1.PatchOptions{})
	if apierrors.IsConflict(err) {
		return nil // The newer version is on its way.
	}
	return ignoreNotFound(err)
}
