package kube

import (
	"go.uber.org/zap"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

var daemonSetResource = appsv1.SchemeGroupVersion.WithResource("daemonsets")

func daemonSetKind(client dynamic.Interface, log *zap.Logger) kind[*unstructured.Unstructured, types.UID] {
	const warning = "Cannot list DaemonSets; their pods go through queues like any other"
	return kind[*unstructured.Unstructured, types.UID]{
		name:   daemonSetResource.Resource,
		source: optional(sourceOf(client.Resource(daemonSetResource), ""), &unstructured.UnstructuredList{}, log, warning),
		read:   (*unstructured.Unstructured).GetUID,
		set:    func(t *term, key types.NamespacedName, uid types.UID) { t.engine.SetDaemonSet(key.Namespace, uid) },
		remove: func(t *term, _ types.NamespacedName, uid types.UID) { t.engine.DeleteDaemonSet(uid) },
	}
}
