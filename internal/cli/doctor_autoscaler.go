package cli

import (
	"context"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/berth/berth/internal/status/api"
)

const webhookName = "pods.berth.dev"

// checkAutoscaler says whether pods that wait for quota are kept out of an
// autoscaler's sight. Only a scheduling gate does that.
func checkAutoscaler(ctx context.Context, kube kubernetes.Interface, replica api.Replica) Finding {
	const check = "autoscaler"
	configurations, err := kube.AdmissionregistrationV1().MutatingWebhookConfigurations().List(ctx, metav1.ListOptions{})
	if err != nil {
		return Finding{check, Warning, "not checked: " + oneLine(err)}
	}
	var leak string
	switch {
	case !slices.ContainsFunc(configurations.Items, hasBerthsWebhook):
		leak = " adds nodes for pods that wait for quota or are rejected, as Berth's webhook is not registered; set webhook.enabled and gateAllPods"
	case !replica.GatesAllPods:
		leak = " adds nodes for pods that come in a burst and then wait for quota, as the webhook gates only what it knows must wait; set gateAllPods"
	default:
		return Finding{check, OK, "the webhook gates every pod, so an autoscaler sees only those that have quota"}
	}
	switch autoscaler, err := findAutoscaler(ctx, kube); {
	case err != nil:
		return Finding{check, Warning, "not checked: " + oneLine(err)}
	case autoscaler != "":
		return Finding{check, Warning, autoscaler + leak}
	}
	return Finding{check, OK, "found neither Karpenter nor Cluster Autoscaler; with any autoscaler, set webhook.enabled and gateAllPods"}
}

func hasBerthsWebhook(configuration admissionv1.MutatingWebhookConfiguration) bool {
	return slices.ContainsFunc(configuration.Webhooks, func(w admissionv1.MutatingWebhook) bool { return w.Name == webhookName })
}

// findAutoscaler goes by what each leaves in the API, as a managed cluster hides their pods.
func findAutoscaler(ctx context.Context, kube kubernetes.Interface) (string, error) {
	if _, err := kube.Discovery().ServerResourcesForGroupVersion("karpenter.sh/v1"); !apierrors.IsNotFound(err) {
		return "Karpenter", err
	}
	if _, err := kube.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "cluster-autoscaler-status", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return "Cluster Autoscaler", err
	}
	return "", nil
}
