package main

import (
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/goccy/go-json"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/berth/berth/test/sandbox"
)

// startDoNothingExtender serves Berth's hooks with no watch and no books: it
// passes every node, scores none and binds at once. That is the ceiling for plain
// pods. It returns kube-scheduler's configuration, which is Berth's.
func (r *round) startDoNothingExtender() (schedulerConfig string) {
	unstarted := r.NewBerth()
	listener, err := net.Listen("tcp", strings.TrimPrefix(unstarted.URL, "http://"))
	sandbox.Must(r.t, "listening for the hooks", err)
	hooks := http.NewServeMux()
	hooks.Handle("POST /filter", hook(func(_ *http.Request, offer nodeOffer) nodeOffer { return offer }))
	hooks.Handle("POST /prioritize", hook(func(*http.Request, struct{}) extenderv1.HostPriorityList { return nil }))
	hooks.Handle("POST /bind", hook(r.bindAtOnce))
	r.extender = &http.Server{Handler: hooks, ReadHeaderTimeout: time.Minute}
	go func() { _ = r.extender.Serve(listener) }() // until the round closes it
	return unstarted.SchedulerConfig()
}

type nodeOffer struct{ NodeNames json.RawMessage }

func (r *round) bindAtOnce(request *http.Request, args extenderv1.ExtenderBindingArgs) (result extenderv1.ExtenderBindingResult) {
	binding := &v1.Binding{ObjectMeta: metav1.ObjectMeta{Name: args.PodName, UID: args.PodUID}, Target: v1.ObjectReference{Kind: "Node", Name: args.Node}}
	if err := r.Client.CoreV1().Pods(args.PodNamespace).Bind(request.Context(), binding, metav1.CreateOptions{}); err != nil {
		result.Error = err.Error()
	}
	return result
}

func hook[Args, Result any](answer func(*http.Request, Args) Result) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		var args Args
		body, err := io.ReadAll(request.Body)
		if err == nil {
			err = json.Unmarshal(body, &args)
		}
		if err == nil {
			body, err = json.Marshal(answer(request, args))
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		_, _ = w.Write(body) // fails only if kube-scheduler has gone
	}
}
