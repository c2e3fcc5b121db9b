package kube

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/util/cert"
	"k8s.io/utils/clock"

	"github.com/berth/berth/gang"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/hook"
)

func TestMain(m *testing.M) {
	// The default handler rate-limits by a clock outside synctest's bubbles.
	utilruntime.ErrorHandlers = nil
	os.Exit(m.Run())
}

var testLease = types.NamespacedName{Namespace: "kube-system", Name: "kube-scheduler"}

// fakeAPI is an API server that serves no PodGroups.
type fakeAPI struct {
	*fake.Clientset
	down atomic.Bool
}

// startService runs a Service in a synctest bubble, until it rests.
func startService(t *testing.T, options Options) (*Service, *fakeAPI) {
	s, api := newFakeService(options)
	go s.Run(t.Context())
	synctest.Wait()
	return s, api
}

func newFakeService(options Options) (*Service, *fakeAPI) {
	api := &fakeAPI{Clientset: fake.NewSimpleClientset()}
	api.PrependReactor("*", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
		return api.down.Load(), nil, errors.New("connection refused")
	})
	listKinds := map[schema.GroupVersionResource]string{daemonSetResource: "DaemonSetList"}
	for _, group := range gang.PodGroupAPIs() {
		listKinds[group.Resource] = "PodGroupList"
	}
	dynamic := dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), listKinds)
	dynamic.PrependReactor("list", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, apierrors.NewNotFound(action.GetResource().GroupResource(), "")
	})

	options.Engine = engine.Config{Namespace: "berth-system", SchedulerNames: []string{v1.DefaultSchedulerName}}
	options.Clock, options.Log = clock.RealClock{}, zap.NewNop()
	core := api.CoreV1()
	return newService(clients{core, core, core, api.PolicyV1(), api.SchedulingV1(), api.CoordinationV1(), api.ResourceV1(), dynamic}, options), api
}

func (api *fakeAPI) giveLease(t *testing.T, holder string) {
	t.Helper()
	leases := api.CoordinationV1().Leases(testLease.Namespace)
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: testLease.Name}, Spec: coordinationv1.LeaseSpec{HolderIdentity: &holder}}
	_, err := leases.Update(context.Background(), lease, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = leases.Create(context.Background(), lease, metav1.CreateOptions{})
	}
	if err != nil {
		t.Error(err)
	}
}

func isActing(s *Service) bool {
	synctest.Wait()
	_, acting := s.Snapshot()
	return acting
}

func TestStandbyIsReadyRefusesHooksAndWritesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, api := startService(t, Options{Lease: testLease, Hostname: "here"})
		if err := s.Ready(); err != nil {
			t.Errorf("with no Lease yet: %v", err)
		}
		for _, holder := range []string{"there_1", "here-too_1", "here_too_1", ""} {
			api.giveLease(t, holder)
			if err := s.Bind(t.Context(), engine.PodRef{UID: "u"}, "node"); !errors.Is(err, errStandby) {
				t.Errorf("with holder %q, bind returned %v", holder, err)
			}
		}
		for _, action := range api.Actions() {
			if verb := action.GetVerb(); verb != "get" && verb != "list" && verb != "watch" && action.GetResource().Resource != "leases" {
				t.Errorf("the standby wrote: %v", action)
			}
		}
	})
}

func TestHookJustBeforeTheLeaseIsSeenWaitsForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, api := startService(t, Options{Lease: testLease, Hostname: "here"})
		time.AfterFunc(time.Second, func() { api.giveLease(t, "here_1") })
		if _, err := s.Prioritize(t.Context(), "u", []string{"node"}); err != nil {
			t.Error(err)
		}
		api.giveLease(t, "there_1")
		if isActing(s) {
			t.Error("still acting after the Lease has gone")
		}
	})
}

func TestReplicaThatIsCutOffStopsBeforeTheLeaseExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, api := startService(t, Options{Lease: testLease, Hostname: "here"})
		api.giveLease(t, "here_1")
		for _, step := range []struct {
			down       bool
			lasts      time.Duration
			wantActing bool
		}{{false, time.Minute, true}, {true, 5 * time.Second, true}, {true, 9 * time.Second, false}, {false, 5 * time.Second, true}} {
			api.down.Store(step.down)
			time.Sleep(step.lasts)
			if got := isActing(s); got != step.wantActing {
				t.Errorf("after %+v: acting is %t", step, got)
			}
		}
	})
}

func TestOnlyAReplicaThatIsCutOffAloneIsUnhealthy(t *testing.T) {
	for name, test := range map[string]struct {
		err                    error
		schedulerCalls, wantOK bool
	}{
		"the API server is down":     {err: errors.New("connection refused"), wantOK: true},
		"kube-scheduler still calls": {err: errors.New("connection refused"), schedulerCalls: true},
		"its certificate expired":    {err: apierrors.NewUnauthorized("expired")},
		"its role is gone":           {err: apierrors.NewForbidden(coordinationv1.Resource("leases"), "", errors.New("no"))},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, api := newFakeService(Options{Lease: testLease, Hostname: "here"})
				var failing atomic.Bool
				api.PrependReactor("get", "leases", func(clienttesting.Action) (bool, runtime.Object, error) { return failing.Load(), nil, test.err })
				api.giveLease(t, "here_1")
				go s.Run(t.Context())
				time.Sleep(time.Minute)

				failing.Store(true)
				time.Sleep(cutOffAfter + leasePeriod)
				_, err := s.Prioritize(t.Context(), "u", nil)
				if !errors.Is(err, errCutOff) || !errors.Is(s.Ready(), test.err) || s.Access().CutOff == "" || s.Healthy() != nil {
					t.Errorf("at first: a hook gets %v, ready is %v, healthy is %v", err, s.Ready(), s.Healthy())
				}
				time.Sleep(unhealthyAfter)
				if test.schedulerCalls {
					_, _ = s.Prioritize(t.Context(), "u", nil)
				}
				if err := s.Healthy(); (err == nil) != test.wantOK {
					t.Errorf("later: healthy is %v", err)
				}
				failing.Store(false)
				time.Sleep(2 * leasePeriod)
				if err := errors.Join(s.Ready(), s.Healthy()); err != nil || !isActing(s) {
					t.Errorf("back in contact: %v, and acting is %t", err, isActing(s))
				}
			})
		})
	}
}

func TestCertificateExpiry(t *testing.T) {
	text, _, err := cert.GenerateSelfSignedCertKey("berth", nil, nil)
	file := filepath.Join(t.TempDir(), "client.crt")
	if err = errors.Join(err, os.WriteFile(file, text, 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, credentials := range []rest.TLSClientConfig{{CertData: text}, {CertFile: file}} {
		if days := time.Until(certificateExpiry(credentials)).Hours() / 24; days < 364 || days > 366 {
			t.Errorf("a year's certificate has %.0f days left", days)
		}
	}
	if got := certificateExpiry(rest.TLSClientConfig{}); !got.IsZero() {
		t.Errorf("with no certificate: %v", got)
	}
}

func TestFilterKeepsPaceWithBindings(t *testing.T) {
	const never = time.Hour
	for name, test := range map[string]struct {
		bindings  int
		eachTakes time.Duration
		failing   bool
		node      string
		wantDelay time.Duration
	}{
		"a few are queued":     {2 * urgentWorkers, never, false, "node", 0},
		"many are queued":      {3 * urgentWorkers, 25 * time.Millisecond, false, "node", 30 * time.Millisecond},
		"the API server hangs": {3 * urgentWorkers, never, false, "node", paceLimit},
		"many keep failing":    {3 * urgentWorkers, 0, true, "node", 0},
		"the pod is refused":   {3 * urgentWorkers, never, false, "unknown", 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, api := startService(t, Options{})
				t.Cleanup(func() { time.Sleep(2 * bindGrace) })
				node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}}
				node.Status.Allocatable = v1.ResourceList{v1.ResourcePods: resource.MustParse("1")}
				if err := api.Tracker().Add(node); err != nil {
					t.Fatal(err)
				}
				for i := range test.bindings {
					s.term.writer.queue.add(strconv.Itoa(i), write{urgent: true, try: func(ctx context.Context) error {
						select {
						case <-time.After(test.eachTakes):
						case <-ctx.Done():
						}
						if test.failing {
							return errors.New("failed")
						}
						return nil
					}})
				}
				synctest.Wait()

				pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "pod", UID: "u"}}
				start := time.Now()
				_, err := s.Filter(t.Context(), hook.FilterRequest{Pod: hook.ReadPod(pod), Nodes: []string{test.node}})
				if delay := time.Since(start); err != nil || delay != test.wantDelay {
					t.Errorf("filter returned %v after %v, want an answer after %v", err, delay, test.wantDelay)
				}
			})
		})
	}
}

func TestStuckEngineIsUnhealthy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &Service{options: Options{Clock: clock.RealClock{}}}
		s.locked(func() {
			time.Sleep(stuckAfter)
			if err := s.Healthy(); err != nil {
				t.Errorf("slow: %v", err)
			}
			time.Sleep(time.Second)
			if s.Healthy() == nil {
				t.Error("stuck, and healthy")
			}
		})
		if err := s.Healthy(); err != nil {
			t.Errorf("free again: %v", err)
		}
	})
}

func TestPanicUnderTheLockEndsTheProcess(t *testing.T) {
	const child = "BERTH_TEST_PANIC"
	if os.Getenv(child) != "" {
		defer func() { _ = recover() }() // As net/http would.
		(&Service{options: Options{Clock: clock.RealClock{}}}).locked(func() { panic("books half written") })
		return
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), child+"=1")
	if output, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(output), "books half written") {
		t.Errorf("the process ended with %v:\n%s", err, output)
	}
}
