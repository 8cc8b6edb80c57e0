package jobkitprom

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/x/jobkit"
)

const otherJobs = "(other)"

// Attempts exports the outcome, duration and lateness of the handlers that run on this replica.
// It is a [prometheus.Collector], and counts what passes through [Attempts.Middleware].
type Attempts struct {
	ended              *prometheus.CounterVec
	duration, lateness *prometheus.HistogramVec

	maxJobs int
	mu      sync.Mutex
	named   map[string]bool
}

// NewAttempts returns an Attempts that has counted nothing.
func NewAttempts(o Options) *Attempts {
	return &Attempts{
		maxJobs: o.withDefaults().MaxJobs, named: map[string]bool{},
		ended: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "jobkit_attempts_total", Help: "Attempts that have ended on this replica.",
		}, []string{jobLabel, "outcome"}),
		duration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "jobkit_attempt_duration_seconds", Help: "How long handlers took on this replica.",
			Buckets: []float64{0.01, 0.1, 0.5, 1, 5, 15, 60, 300, 900, 3600, 4 * 3600},
		}, []string{jobLabel}),
		lateness: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "jobkit_attempt_lateness_seconds", Help: "How long after ScheduledAt first attempts started on this replica.",
			Buckets: []float64{0.005, 0.025, 0.1, 0.5, 1, 5, 15, 60, 300, 3600},
		}, []string{jobLabel}),
	}
}

// Describe implements [prometheus.Collector].
func (a *Attempts) Describe(ch chan<- *prometheus.Desc) {
	a.ended.Describe(ch)
	a.duration.Describe(ch)
	a.lateness.Describe(ch)
}

// Collect implements [prometheus.Collector].
func (a *Attempts) Collect(ch chan<- prometheus.Metric) {
	a.ended.Collect(ch)
	a.duration.Collect(ch)
	a.lateness.Collect(ch)
}

// Middleware is a [jobkit.Middleware]. Put it first, so that it sees what the scheduler sees.
func (a *Attempts) Middleware(next jobkit.HandlerFunc) jobkit.HandlerFunc {
	return func(ctx context.Context, t *jobkit.Task) error {
		job, start := a.label(t.Job()), time.Now()
		if t.Attempt() == 1 {
			a.lateness.WithLabelValues(job).Observe(max(start.Sub(t.ScheduledAt()), 0).Seconds())
		}
		succeeded := false // as it stays after a panic
		defer func() {
			a.duration.WithLabelValues(job).Observe(time.Since(start).Seconds())
			a.ended.WithLabelValues(job, string(outcome(ctx, succeeded))).Inc()
		}()
		err := next(ctx, t)
		succeeded = err == nil
		return err
	}
}

func (a *Attempts) label(job string) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.named[job] && len(a.named) >= a.maxJobs {
		return otherJobs
	}
	a.named[job] = true
	return job
}

// outcome follows the scheduler: once the context has ended, its cause decides.
func outcome(ctx context.Context, succeeded bool) jobkit.Outcome {
	cause := context.Cause(ctx)
	// A handler's own I/O may meet the deadline before the context does.
	if deadline, ok := ctx.Deadline(); ok && cause == nil && !time.Now().Before(deadline) {
		cause = jobkit.ErrTimeout
	}
	switch {
	case errors.Is(cause, jobkit.ErrTimeout):
		return jobkit.OutcomeTimedOut
	case errors.Is(cause, jobkit.ErrCanceled):
		return jobkit.OutcomeCanceled
	case errors.Is(cause, jobkit.ErrShutdown):
		return jobkit.OutcomeHandedBack
	case errors.Is(cause, jobkit.ErrLost):
		return jobkit.OutcomeLost
	case succeeded:
		return jobkit.OutcomeSucceeded
	}
	return jobkit.OutcomeFailed
}
