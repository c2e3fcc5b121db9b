package kube

import (
	"cmp"
	"errors"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	policyclient "k8s.io/client-go/kubernetes/typed/policy/v1"
	resourceclient "k8s.io/client-go/kubernetes/typed/resource/v1"
	schedulingclient "k8s.io/client-go/kubernetes/typed/scheduling/v1"
	"k8s.io/client-go/rest"
)

// writeTimeout is as long as an admission webhook may take.
const writeTimeout = 30 * time.Second

// clients share their connections. Only writes wait for the rate limit, so a
// burst of them delays neither a list nor a look at the Lease.
type clients struct {
	core, writes, events coreclient.CoreV1Interface
	policy               policyclient.PolicyV1Interface
	scheduling           schedulingclient.SchedulingV1Interface
	coordination         coordinationclient.CoordinationV1Interface
	resource             resourceclient.ResourceV1Interface
	dynamic              dynamic.Interface
}

func newClients(base *rest.Config, qps float32, burst int) (clients, error) {
	reads := withProtobuf(base)
	events := rest.CopyConfig(reads)
	events.Timeout = writeTimeout
	writes := rest.CopyConfig(events)
	if qps > 0 {
		writes.QPS, writes.Burst = qps, burst
	}
	var c clients
	var errs [8]error
	c.core, errs[0] = coreclient.NewForConfig(reads)
	c.writes, errs[1] = coreclient.NewForConfig(writes)
	c.events, errs[2] = coreclient.NewForConfig(events)
	c.policy, errs[3] = policyclient.NewForConfig(reads)
	c.scheduling, errs[4] = schedulingclient.NewForConfig(reads)
	c.coordination, errs[5] = coordinationclient.NewForConfig(reads)
	c.dynamic, errs[6] = dynamic.NewForConfig(reads)
	c.resource, errs[7] = resourceclient.NewForConfig(reads)
	return c, cmp.Or(errs[:]...)
}

// withProtobuf also lifts client-go's default limit of five requests a second.
func withProtobuf(base *rest.Config) *rest.Config {
	config := rest.CopyConfig(base)
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	config.QPS = -1
	return config
}

// isRejection reports whether the API server answered that it changed nothing.
// After any other error a write may or may not have happened.
func isRejection(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && status.ErrStatus.Code/100 == 4 && status.ErrStatus.Code != http.StatusRequestTimeout
}

// isRefusal reports a rejection that asking again soon would not cure.
func isRefusal(err error) bool {
	return isRejection(err) && !apierrors.IsTooManyRequests(err) && !apierrors.IsUnauthorized(err)
}

// isDenial reports a refusal that only an administrator can cure: by RBAC,
// admission or validation. A conflict passes, and what is missing may come.
func isDenial(err error) bool {
	return isRefusal(err) && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err)
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
