package engine

import v1 "k8s.io/api/core/v1"

func (w *world) printUsage() {
	for _, r := range w.engine.Usage().Records {
		const milli = 1000
		w.printf("| %s hours=%.2f decayed=%.2f lost=%.2f starts=%d waited=%.2f",
			r.Name, r.Total[v1.ResourceCPU]/milli, r.Decayed[v1.ResourceCPU]/milli, r.Lost[v1.ResourceCPU]/milli, r.Starts, r.WaitHours)
	}
}
