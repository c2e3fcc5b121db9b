package cli

import (
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/berth/berth/internal/status/api"
)

func TestCheckAutoscaler(t *testing.T) {
	status := &v1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "cluster-autoscaler-status"}}
	webhook := &admissionv1.MutatingWebhookConfiguration{Webhooks: []admissionv1.MutatingWebhook{{Name: webhookName}}}
	for _, test := range []struct {
		objects             []runtime.Object
		karpenter, gatesAll bool
		result              Result
		says                string
	}{
		{nil, false, false, OK, "found neither"},
		{nil, true, false, Warning, "Karpenter adds nodes for pods that wait for quota"},
		{[]runtime.Object{status}, false, true, Warning, "Cluster Autoscaler adds nodes for pods that wait for quota"},
		{[]runtime.Object{status, webhook}, false, false, Warning, "in a burst"},
		{[]runtime.Object{status, webhook}, false, true, OK, "gates every pod"},
	} {
		kube := fake.NewClientset(test.objects...)
		if test.karpenter {
			kube.Resources = []*metav1.APIResourceList{{GroupVersion: "karpenter.sh/v1"}}
		}
		got := checkAutoscaler(t.Context(), kube, api.Replica{GatesAllPods: test.gatesAll})
		if got.Result != test.result || !strings.Contains(got.Message, test.says) {
			t.Errorf("got %v, want %s and %q", got, test.result, test.says)
		}
	}
}
