package kube

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/berth/berth/internal/usage"
)

const (
	// usageSaveGap bounds what a crash loses: the last of the pods that have since ended.
	usageSaveGap = time.Minute
	// lastSaveLimit is how long shutdown waits for the usage to be saved.
	lastSaveLimit = 2 * time.Second
)

// Usage copies the usage history, if this replica acts.
func (s *Service) Usage() (report usage.Report, acting bool) {
	_, err := s.stepIfActing(func(t *term) { report = t.engine.Usage() })
	return report, err == nil
}

func (t *term) recoverUsage(saved string) {
	if saved == "" {
		return
	}
	if err := t.engine.RestoreUsage(saved); err != nil {
		t.log.Error("Cannot restore the usage history; it begins again", zap.String("configMap", stateName), zap.Error(err))
	}
}

// keepUsage saves the history until ctx ends, and once more if Berth is stopping.
// A replica that has lost its Lease must not, as another may have taken over.
func (t *term) keepUsage(ctx context.Context) {
	var saved usage.Report
	for sleep(ctx, t.service.options.Clock, usageSaveGap) == nil {
		saved = t.saveUsage(ctx, saved)
	}
	if !hasLostLease(ctx) {
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastSaveLimit)
		defer cancel()
		t.saveUsage(last, saved)
	}
}

// saveUsage returns the report that is now stored.
func (t *term) saveUsage(ctx context.Context, saved usage.Report) usage.Report {
	var report usage.Report
	t.service.locked(func() {
		t.engine.Advance(t.service.options.Clock.Now())
		report = t.engine.Usage()
	})
	if !report.AddsTo(saved) {
		return saved
	}
	text, err := report.Save()
	if err == nil {
		err = t.writer.state.save(ctx, usageKey, text)
	}
	if err != nil {
		t.log.Warn("Cannot save the usage history", zap.String("configMap", stateName), zap.Error(err))
		return saved
	}
	return report
}
