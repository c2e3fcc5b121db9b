package extender

import (
	"context"
	"errors"

	extenderv1 "k8s.io/kube-scheduler/extender/v1"
)

type bindArgs extenderv1.ExtenderBindingArgs

func (a bindArgs) check() error {
	if a.PodName == "" || a.PodNamespace == "" || a.PodUID == "" || a.Node == "" {
		return errors.New("it needs PodName, PodNamespace, PodUID and Node")
	}
	return nil
}

func (h hooks) bind(ctx context.Context, args *bindArgs) (extenderv1.ExtenderBindingResult, error) {
	err := h.scheduler.Bind(ctx, PodRef{Namespace: args.PodNamespace, Name: args.PodName, UID: args.PodUID}, args.Node)
	return extenderv1.ExtenderBindingResult{Error: errorText(err)}, nil
}
