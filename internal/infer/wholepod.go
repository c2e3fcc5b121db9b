package infer

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

// wholePod returns a pod that an API server would accept: the template as it was
// written, with all that an adapter has worked out for it.
func (t template) wholePod(namespace string) (*v1.Pod, error) {
	fields, err := mergeLayers[v1.PodTemplateSpec](t.written...)
	if err != nil {
		return nil, err
	}
	written, err := decodeValue[v1.PodTemplateSpec](fields)
	if err != nil {
		return nil, err
	}
	spec, s := written.Spec, t.Spec
	spec.NodeSelector, spec.Tolerations, spec.Affinity = s.NodeSelector, s.Tolerations, s.Affinity
	spec.SchedulerName, spec.PriorityClassName, spec.ServiceAccountName = s.Scheduler, s.PriorityClass, s.ServiceAccount
	var mainErr, initErr error
	spec.Containers, mainErr = wholeContainers(s.Containers, spec.Containers, "container")
	spec.InitContainers, initErr = wholeContainers(s.InitContainers, spec.InitContainers, "init")
	for _, claim := range t.claims {
		volume := v1.Volume{Name: claim.Metadata.Name}
		volume.PersistentVolumeClaim = &v1.PersistentVolumeClaimVolumeSource{ClaimName: volume.Name + "-preview"}
		spec.Volumes = append(slices.DeleteFunc(spec.Volumes, func(v v1.Volume) bool { return v.Name == volume.Name }), volume)
	}
	meta := metav1.ObjectMeta{Namespace: namespace, GenerateName: "preview-", Labels: t.Metadata.Labels, Annotations: t.Metadata.Annotations}
	return &v1.Pod{ObjectMeta: meta, Spec: spec}, cmp.Or(mainErr, initErr)
}

func wholeContainers(containers []container, written []v1.Container, prefix string) ([]v1.Container, error) {
	whole := make([]v1.Container, len(containers))
	for i, c := range containers {
		at := slices.IndexFunc(written, func(w v1.Container) bool { return w.Name == c.Name })
		if whole[i] = (v1.Container{Name: c.Name, Ports: c.Ports, RestartPolicy: c.RestartPolicy}); at >= 0 {
			whole[i] = written[at]
		}
		if w := &whole[i]; c.byOperator || at < 0 {
			w.Name, w.Image, w.SecurityContext = cmp.Or(w.Name, fmt.Sprint(prefix, "-", i)), cmp.Or(w.Image, "preview"), cmp.Or(w.SecurityContext, restricted())
		}
		requests, requestsErr := c.Resources.requests()
		limits, limitsErr := requirements{Limits: c.Resources.Limits}.requests()
		if err := cmp.Or(requestsErr, limitsErr); err != nil {
			return nil, err
		}
		whole[i].Resources.Requests, whole[i].Resources.Limits = requests, limits
	}
	return whole, nil
}

// restricted keeps Pod Security admission from refusing a container that only stands in for an operator's.
func restricted() *v1.SecurityContext {
	return &v1.SecurityContext{
		RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false),
		Capabilities:   &v1.Capabilities{Drop: []v1.Capability{"ALL"}},
		SeccompProfile: &v1.SeccompProfile{Type: v1.SeccompProfileTypeRuntimeDefault},
	}
}

// mergeLayers lays JSON objects of type T over each other, as kubectl patch would.
func mergeLayers[T, Layer any](layers ...Layer) (map[string]any, error) {
	all := map[string]any{}
	for _, layer := range layers {
		// The merge takes it that the fields have the right types.
		typed, typeErr := decodeValue[T](layer)
		fields, err := decodeValue[map[string]any](layer)
		if err = cmp.Or(typeErr, err); err == nil {
			all, err = strategicpatch.StrategicMergeMapPatch(all, fields, typed)
		}
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}
