package main

import (
	"fmt"
	"net/http"
	"runtime"

	"github.com/prometheus/procfs"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth/berth/test/sandbox"
)

// rateLimit, in requests a second, is the same for all and too high to matter.
const rateLimit = 10_000

// round is one measurement of one contender, with processes of its own.
type round struct {
	*lab
	contender
	id     string
	sample sample

	scheduler   *sandbox.Process
	server      *sandbox.Berth
	extender    *http.Server // the one that does nothing
	timedPods   int
	metricsURL  string
	saveProfile func()
}

func (l *lab) newRound(c contender, id string) *round {
	return &round{lab: l, contender: c, id: id, sample: sample{}}
}

func (r *round) start(berthFlags ...string) {
	options := sandbox.SchedulerOptions{Edit: r.configureScheduler}
	if r.berth {
		r.startBerth(berthFlags...)
		options.Config = r.server.SchedulerConfig()
	}
	if r.doNothing {
		options.Config = r.startDoNothingExtender()
	}
	if r.nativeGangs {
		options.Flags = []string{nativeGangs}
	}
	r.scheduler = r.StartScheduler(options)
}

func (r *round) configureScheduler(config *schedulerv1.KubeSchedulerConfiguration) {
	config.ClientConnection.QPS, config.ClientConnection.Burst = rateLimit, rateLimit
	if r.smallSample {
		config.PercentageOfNodesToScore = new(int32(1))
	}
}

func (r *round) startBerth(flags ...string) {
	metrics := sandbox.FreeAddress(r.t)
	r.metricsURL = "http://" + metrics + "/metrics"
	r.server = r.NewBerth(append(flags, "--metrics-listen="+metrics,
		fmt.Sprint("--kube-api-qps=", rateLimit), fmt.Sprint("--kube-api-burst=", rateLimit))...)
	if r.profileDir == "" {
		r.server.Start()
		return
	}
	pprof := sandbox.FreeAddress(r.t)
	r.server.Args = append(r.server.Args, "--pprof-listen="+pprof)
	r.server.Launch()
	r.saveProfile = r.startProfile(pprof)
	r.server.WaitReady()
}

// end records what Berth has cost, and empties the cluster for the next round.
func (r *round) end() {
	if r.scheduler != nil {
		r.scheduler.Kill()
	}
	if r.extender != nil {
		sandbox.Must(r.t, "stopping the extender", r.extender.Close())
	}
	if r.server != nil {
		r.recordCosts()
		if r.saveProfile != nil {
			r.saveProfile()
		}
		r.server.Kill()
	}
	r.Restore(r.empty)
}

// recordCosts reads /proc, since the peak memory that wait4 reports for a child
// is never below its parent's.
func (r *round) recordCosts() {
	if runtime.GOOS == "linux" {
		process, err := procfs.NewProc(r.server.PID())
		sandbox.Must(r.t, "finding Berth in /proc", err)
		times, err := process.Stat()
		sandbox.Must(r.t, "reading Berth's CPU time", err)
		status, err := process.NewStatus()
		sandbox.Must(r.t, "reading Berth's memory", err)
		r.sample[cpuTime], r.sample[peakMemory] = times.CPUTime(), float64(status.VmHWM)/(1<<20)
		if r.timedPods > 0 {
			r.sample[cpuPerPod] = 1000 * times.CPUTime() / float64(r.timedPods)
		}
	}
	if r.gangSize > 0 {
		text, err := r.Fetch(r.metricsURL)
		sandbox.Must(r.t, "reading Berth's metrics", err)
		r.sample[failedRounds] = r.counter(text, "berth_failed_rounds_total")[0].GetCounter().GetValue()
	}
}
