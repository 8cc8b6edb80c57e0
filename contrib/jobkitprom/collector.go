package jobkitprom

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/x/jobkit"
)

func desc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("jobkit_"+name, help, labels, nil)
}

var (
	up            = desc("up", "Whether this scrape read all that it should from Redis.")
	leader        = desc("leader", "Whether this replica leads.")
	droppedEvents = desc("dropped_events_total", "Events that this replica's OnEvent was too slow for.")

	runs         = desc("runs_total", "Runs of the app that have ended.", "state")
	openRuns     = desc("open_runs", "Runs of the app that are queued or running.")
	lag          = desc("lag_seconds", "How far the leader is behind the ticks.")
	historyBytes = desc("history_bytes", "What the app's history counts towards Retention.Bytes.")
	hasLeader    = desc("has_leader", "Whether a peer of the app leads.")
	peers        = desc("peers", "Peers of the app that are ready, are draining or have a problem.", "state")
	truncated    = desc("jobs_truncated", "Whether the app has more jobs than MaxJobs, so that some may have no series.")

	jobLastSuccess = desc("job_last_success_timestamp_seconds", "When the job's latest successful run ended, or 0.", jobLabel)
	jobLastFailure = desc("job_last_failure_timestamp_seconds", "When the job's latest failed run ended, or 0.", jobLabel)
	jobOverdue     = desc("job_overdue_seconds", "For how long a tick of the job has been due with no run, beyond its jitter.", jobLabel)
	jobOpenRuns    = desc("job_open_runs", "Runs of the job that are queued or running.", jobLabel)
	jobPaused      = desc("job_paused", "Whether the job is paused.", jobLabel)
	jobProblem     = desc("job_problem", "Whether the job needs attention; JobInfo.Problem says why.", jobLabel)
)

// Collector exports an app's runs, backlog, leader and jobs. The work of a scrape grows with
// [Options.MaxJobs], and not with the number of jobs or runs. When Redis cannot be read, the
// scrape still succeeds: jobkit_up is 0, and what could not be read is left out.
type Collector struct {
	scheduler *jobkit.Scheduler
	options   Options
}

// NewCollector returns a Collector for the app of s, which need not be running.
func NewCollector(s *jobkit.Scheduler, o Options) *Collector {
	return &Collector{s, o.withDefaults()}
}

// Describe implements [prometheus.Collector].
func (c *Collector) Describe(ch chan<- *prometheus.Desc) {
	for _, d := range [...]*prometheus.Desc{
		up, leader, droppedEvents, runs, openRuns, lag, historyBytes, hasLeader, peers, truncated,
		jobLastSuccess, jobLastFailure, jobOverdue, jobOpenRuns, jobPaused, jobProblem,
	} {
		ch <- d
	}
}

// Collect implements [prometheus.Collector].
func (c *Collector) Collect(ch chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), c.options.Timeout)
	defer cancel()
	out := samples(ch)
	// An error metric would fail the host's whole scrape, just when its other metrics are needed.
	out.flag(up, c.collect(ctx, out) == nil)
}

func (c *Collector) collect(ctx context.Context, out samples) error {
	stats, err := c.scheduler.Stats(ctx)
	if err != nil {
		return err
	}
	for state, n := range stats.Ended {
		out.counter(runs, n, string(state))
	}
	out.counter(droppedEvents, stats.DroppedEvents)
	out.gauge(openRuns, float64(stats.OpenRuns))
	out.gauge(lag, stats.Lag.Seconds())
	out.gauge(historyBytes, float64(stats.Bytes))
	if err := c.collectPeers(ctx, out); err != nil {
		return err
	}
	return c.collectJobs(ctx, out, stats.Now)
}

func (c *Collector) collectPeers(ctx context.Context, out samples) error {
	list, err := c.scheduler.Peers(ctx)
	if err != nil {
		return err
	}
	var led, leading bool
	states := map[string]float64{"ready": 0, "draining": 0, "problem": 0}
	for _, p := range list {
		led, leading = led || p.Leader, leading || (p.Leader && p.Self)
		switch {
		case p.Problem != "":
			states["problem"]++
		case p.Draining:
			states["draining"]++
		default:
			states["ready"]++
		}
	}
	out.flag(hasLeader, led)
	out.flag(leader, leading)
	for state, n := range states {
		out.gauge(peers, n, state)
	}
	return nil
}

func (c *Collector) collectJobs(ctx context.Context, out samples, now time.Time) error {
	last, more, err := c.collectFirstJobs(ctx, out, now, jobkit.JobFilter{})
	if err != nil {
		return err
	}
	if out.flag(truncated, more); more {
		_, _, err = c.collectFirstJobs(ctx, out, now, jobkit.JobFilter{Attention: true, After: last})
	}
	return err
}

func (c *Collector) collectFirstJobs(ctx context.Context, out samples, now time.Time, f jobkit.JobFilter) (last string, more bool, err error) {
	room := c.options.MaxJobs
	for job, err := range c.scheduler.Jobs(ctx, f) {
		if err != nil || room == 0 {
			return last, err == nil, err
		}
		last, room = job.Name, room-1
		out.gauge(jobLastSuccess, timestamp(job.LastSuccess), job.Name)
		out.gauge(jobLastFailure, timestamp(job.LastFailure), job.Name)
		out.gauge(jobOverdue, overdue(job, now).Seconds(), job.Name)
		out.gauge(jobOpenRuns, float64(job.OpenRuns), job.Name)
		out.flag(jobPaused, job.Paused, job.Name)
		out.flag(jobProblem, job.Problem != "", job.Name)
	}
	return last, false, nil
}

// overdue goes by Redis's clock, as ticks do, so that a skewed host raises no alert.
func overdue(job jobkit.JobInfo, now time.Time) time.Duration {
	if job.Paused || job.Next.IsZero() {
		return 0
	}
	return max(now.Sub(job.Next.Add(job.Options.Jitter)), 0)
}

func timestamp(t time.Time) float64 {
	if t.IsZero() {
		return 0
	}
	return float64(t.UnixMilli()) / 1000
}

type samples chan<- prometheus.Metric

func (s samples) counter(d *prometheus.Desc, n int64, labels ...string) {
	s <- prometheus.MustNewConstMetric(d, prometheus.CounterValue, float64(n), labels...)
}

func (s samples) gauge(d *prometheus.Desc, value float64, labels ...string) {
	s <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, labels...)
}

func (s samples) flag(d *prometheus.Desc, set bool, labels ...string) {
	value := 0.0
	if set {
		value = 1
	}
	s.gauge(d, value, labels...)
}
