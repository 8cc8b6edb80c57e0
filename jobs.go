package jobkit

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/x/jobkit/internal/ledger"
	"github.com/x/jobkit/route"
)

// JobInfo is a job as it is stored. Its times are in UTC, and zero for none.
type JobInfo struct {
	Name string
	// Handler is the job whose function it runs: itself, unless Defined is set.
	Handler string
	// Defined says that [Scheduler.Define] made it.
	Defined bool
	Paused  bool
	// Dormant says that it came from code that no live peer runs. It has no ticks until one does.
	Dormant bool
	// Unreadable says that its stored record is damaged. [Scheduler.Remove] resets it.
	Unreadable bool
	// Next is the first tick that has no run yet. If it is well in the past, no leader is keeping up.
	Next time.Time
	// LastSuccess and LastFailure are when the latest such runs ended.
	LastSuccess, LastFailure       time.Time
	LastSuccessRun, LastFailureRun RunID
	// Recent holds the states of the last 20 runs to end, newest first.
	Recent []State
	// OpenRuns counts its runs that wait or run, or whose handlers have not returned.
	OpenRuns int
	// Problem says why it needs attention, or is "".
	Problem string
	// Options are those in effect: the declared ones, under any override.
	Options JobOptions
	// Overridden names the kinds of option that [Scheduler.Override] has set: "schedule",
	// "zone", "jitter", "misfire", "placement", "maxParallel", "overlap", "maxQueue",
	// "timeout", "retries", "backoff", "atMostOnce", "params" and "then".
	Overridden []string
}

// JobOptions holds the value of each [Option], defaults included.
type JobOptions struct {
	// At most one of the four schedules is set.
	Cron       string
	Every      time.Duration
	FixedDelay time.Duration
	At         time.Time
	// Zone is the one that Cron is read in.
	Zone    string
	Jitter  time.Duration
	Misfire MisfirePolicy

	// Route applies if none of Broadcast, Shards and ShardParams is set.
	Route       route.Strategy
	Broadcast   bool
	Shards      int
	ShardParams []string
	MaxParallel int

	Overlap                OverlapPolicy
	MaxQueue               int
	Timeout                time.Duration
	Retries                int
	BackoffMin, BackoffMax time.Duration
	AtMostOnce             bool
	Params                 string
	Then                   []string
}

// JobFilter selects jobs. The zero JobFilter selects all.
type JobFilter struct {
	// Search selects names that contain it, in any letter case.
	Search string
	// Attention selects the jobs that have a Problem.
	Attention bool
	// After selects the names that sort after it, to go on from the last of a page.
	After string
}

// Jobs lists the app's jobs by name, reading a page at a time. An error ends the list.
func (s *Scheduler) Jobs(ctx context.Context, f JobFilter) iter.Seq2[JobInfo, error] {
	search := keyword(f.Search)
	return func(yield func(JobInfo, error) bool) {
		for after, more := strings.TrimSpace(f.After), true; more; {
			var names []string
			var jobs []*ledger.Job
			var err error
			if names, more, err = s.ledger.Names(ctx, after, f.Attention); len(names) > 0 {
				after = names[len(names)-1]
				jobs, err = s.ledger.Describe(ctx, slices.DeleteFunc(names, func(name string) bool {
					return !strings.Contains(strings.ToLower(name), search)
				}))
			}
			if err != nil {
				yield(JobInfo{}, err)
				return
			}
			for _, j := range jobs {
				if (j.Exists || j.Broken != nil) && !yield(jobInfo(j), nil) {
					return
				}
			}
		}
	}
}

// GetJob returns one job. A job from code is there once a leader has seen a peer declare it.
func (s *Scheduler) GetJob(ctx context.Context, job string) (JobInfo, error) {
	name, err := ledger.CleanName("job name", job)
	if err != nil {
		return JobInfo{}, err
	}
	jobs, err := s.ledger.Describe(ctx, []string{name})
	if err != nil {
		return JobInfo{}, fmt.Errorf("job %q: %w", name, err)
	}
	if !jobs[0].Exists && jobs[0].Broken == nil {
		return JobInfo{}, s.ledger.NoSuchJob(ctx, name)
	}
	return jobInfo(jobs[0]), nil
}

func jobInfo(j *ledger.Job) JobInfo {
	info := JobInfo{
		Name: j.Name, Handler: j.HandlerName(), Defined: j.Handler != "", Paused: j.Paused, Dormant: j.Dormant,
		LastSuccess: timeOf(j.LastSuccess.Ended), LastSuccessRun: RunID(j.LastSuccess.RunID(j.Name)),
		LastFailure: timeOf(j.LastFailure.Ended), LastFailureRun: RunID(j.LastFailure.RunID(j.Name)),
		OpenRuns: len(j.OpenRuns), Problem: j.Trouble, Options: jobOptions(j.Plan),
	}
	if !j.Dormant {
		info.Next = timeOf(j.Next)
	}
	if j.Override != "" {
		info.Overridden = ledger.Kinds(j.Override)
	}
	if j.Broken != nil {
		info.Unreadable, info.Problem = true, j.Broken.Error()
	}
	for _, state := range slices.Backward([]byte(j.Outcomes)) {
		info.Recent = append(info.Recent, stateOf(ledger.State(state)))
	}
	return info
}

func jobOptions(p *ledger.Plan) JobOptions {
	o := JobOptions{
		Cron: p.When.Cron, At: timeOf(p.When.At), Zone: cmp.Or(p.ResolvedZone, "UTC"), Jitter: p.Jitter, Misfire: MisfirePolicy(p.Misfire),
		Route: p.Strategy, Broadcast: p.Where.Kind == ledger.WhereBroadcast, Shards: p.Where.Shards,
		ShardParams: slices.Clone(p.Where.Params), MaxParallel: p.MaxParallel,
		Overlap: OverlapPolicy(p.Overlap), MaxQueue: p.MaxQueue, Timeout: p.Timeout, Retries: p.Retries,
		BackoffMin: p.Backoff.Min, BackoffMax: p.Backoff.Max, AtMostOnce: p.AtMostOnce, Params: p.Params, Then: slices.Clone(p.Then),
	}
	if p.When.Kind == ledger.WhenDelay {
		o.FixedDelay = p.When.Interval
	} else {
		o.Every = p.When.Interval
	}
	return o
}
