package infer

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// wholePod returns a pod that an API server would accept: the template as it was
// written, with all that an adapter has worked out for it.
func (t template) wholePod(namespace string) (*v1.Pod, error) {
	written, err := decodeValue[v1.PodTemplateSpec](t.written)
	if err != nil {
		return nil, err
	}
	spec, s := written.Spec, t.Spec
	spec.NodeSelector, spec.Tolerations, spec.Affinity = s.NodeSelector, s.Tolerations, s.Affinity
	spec.SchedulerName, spec.PriorityClassName, spec.ServiceAccountName = s.Scheduler, s.PriorityClass, s.ServiceAccount
	var mainErr, initErr error
	spec.Containers, mainErr = wholeContainers(s.Containers, spec.Containers, "container")
	spec.InitContainers, initErr = wholeContainers(s.InitContainers, spec.InitContainers, "init")
	addMissingVolumes(&spec)
	meta := metav1.ObjectMeta{Namespace: namespace, GenerateName: "preview-", Labels: t.Metadata.Labels, Annotations: t.Metadata.Annotations}
	return &v1.Pod{ObjectMeta: meta, Spec: spec}, cmp.Or(mainErr, initErr)
}

func wholeContainers(containers []container, written []v1.Container, prefix string) ([]v1.Container, error) {
	whole := make([]v1.Container, len(containers))
	for i, c := range containers {
		if at := slices.IndexFunc(written, func(w v1.Container) bool { return w.Name == c.Name }); at >= 0 {
			whole[i] = written[at]
		} else {
			whole[i] = v1.Container{Ports: c.Ports, RestartPolicy: c.RestartPolicy, SecurityContext: restricted()}
		}
		requests, requestsErr := c.Resources.requests()
		limits, limitsErr := requirements{Limits: c.Resources.Limits}.requests()
		if err := cmp.Or(requestsErr, limitsErr); err != nil {
			return nil, err
		}
		whole[i].Resources.Requests, whole[i].Resources.Limits = requests, limits
		whole[i].Name, whole[i].Image = cmp.Or(c.Name, fmt.Sprint(prefix, "-", i)), cmp.Or(whole[i].Image, "preview")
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

// addMissingVolumes stands in for those that controllers add, as from volumeClaimTemplates.
func addMissingVolumes(spec *v1.PodSpec) {
	add := func(name string) {
		if !slices.ContainsFunc(spec.Volumes, func(v v1.Volume) bool { return v.Name == name }) {
			claim := &v1.PersistentVolumeClaimVolumeSource{ClaimName: name + "-preview"}
			spec.Volumes = append(spec.Volumes, v1.Volume{Name: name, VolumeSource: v1.VolumeSource{PersistentVolumeClaim: claim}})
		}
	}
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		for _, mount := range c.VolumeMounts {
			add(mount.Name)
		}
		for _, device := range c.VolumeDevices {
			add(device.Name)
		}
	}
}
