package jobkit

import (
	"slices"
	"strings"
	"time"

	"github.com/x/jobkit/internal/ledger"
	"github.com/x/jobkit/route"
)

// Option sets one thing about a job, for [Handle], [Scheduler.Define] or [Scheduler.Override].
// Among options of one kind, such as two schedules, the last wins. The zero Option does nothing.
type Option struct{ apply func(*ledger.Spec) }

func encodeOptions(opts []Option) (string, error) {
	var spec ledger.Spec
	for _, opt := range opts {
		if opt.apply != nil {
			opt.apply(&spec)
		}
	}
	return spec.Encode()
}

func when(w ledger.When) Option   { return Option{func(s *ledger.Spec) { s.When = &w }} }
func where(w ledger.Where) Option { return Option{func(s *ledger.Spec) { s.Where = &w }} }

// Cron schedules a job by a spec of 5, 6 or 7 fields, or one such as "@daily".
// It reads crontab, Spring, Quartz and XXL-JOB expressions, and refuses one
// that they would read differently. [NextTimes] previews a spec.
func Cron(spec string) Option { return when(ledger.When{Kind: ledger.WhenCron, Cron: spec}) }

// Every schedules a job at a fixed rate of at least 10 ms, cut to whole milliseconds.
// The ticks are the multiples of d since the Unix epoch, so restarts never move them.
func Every(d time.Duration) Option { return when(ledger.When{Kind: ledger.WhenEvery, Interval: d}) }

// FixedDelay schedules a job for d after its last scheduled run ended, in any
// state. The first tick is d after the job is first declared, or resumed.
func FixedDelay(d time.Duration) Option {
	return when(ledger.When{Kind: ledger.WhenDelay, Interval: d})
}

// At schedules a job once. A time that has passed follows the misfire policy.
func At(t time.Time) Option {
	return when(ledger.When{Kind: ledger.WhenAt, At: ceilMilli(t)})
}

// ceilMilli rounds up, so that nothing starts before t.
func ceilMilli(t time.Time) int64 { return t.Add(time.Millisecond - 1).UnixMilli() }

// In sets the zone of a [Cron] spec, by its IANA name. The default is [Config.Zone].
func In(zone string) Option { return Option{func(s *ledger.Spec) { s.Zone = &zone }} }

// Jitter delays each tick by less than max. The delay depends only on the job and the tick.
func Jitter(max time.Duration) Option { return Option{func(s *ledger.Spec) { s.Jitter = &max }} }

// MisfirePolicy says what becomes of the due ticks when the oldest is [Config.MisfireAfter] late.
// Those that do not run are counted in one run with [StateMissed].
type MisfirePolicy string

// The misfire policies.
const (
	// MisfireOnce runs the latest due tick. It is the default.
	MisfireOnce MisfirePolicy = ledger.MisfireOnce
	// MisfireSkip runs none.
	MisfireSkip MisfirePolicy = ledger.MisfireSkip
	// MisfireAll runs the latest, up to [MaxQueue] of them.
	MisfireAll MisfirePolicy = ledger.MisfireAll
)

// OnMisfire sets the misfire policy.
func OnMisfire(p MisfirePolicy) Option {
	return Option{func(s *ledger.Spec) { s.Misfire = new(keyword(p)) }}
}

// keyword lets a policy come from a form or a file.
func keyword[T ~string](word T) string { return strings.ToLower(strings.TrimSpace(string(word))) }

// Route gives each run one task, on the peer that a strategy chooses. The default is [route.RoundRobin].
func Route(strategy route.Strategy) Option {
	return where(ledger.Where{Kind: ledger.WhereRoute, Route: strategy.String()})
}

// Broadcast gives each run one shard for each live peer that has the handler.
// The total is frozen when the run starts, and a dead peer's shard moves to another.
func Broadcast() Option { return where(ledger.Where{Kind: ledger.WhereBroadcast}) }

// Shards gives each run n shards, at most 10,000, spread evenly over the peers.
func Shards(n int) Option { return where(ledger.Where{Kind: ledger.WhereShards, Shards: n}) }

// ShardParams gives each run one shard for each value, which is its [Task.ShardParam].
// A value may have 4 KiB, and all of them 1 MiB.
func ShardParams(p ...string) Option {
	return where(ledger.Where{Kind: ledger.WhereShardParams, Params: slices.Clone(p)})
}

// MaxParallel limits the job's tasks that run at once, across the app. The default, 0, is no limit.
func MaxParallel(n int) Option { return Option{func(s *ledger.Spec) { s.MaxParallel = &n }} }

// OverlapPolicy says what becomes of a run while an earlier one of its job has
// not ended. It holds across the app, for ticks, triggers and children alike.
type OverlapPolicy string

// The overlap policies.
const (
	// OverlapQueue starts it when the earlier ones have ended; see [MaxQueue]. It is the default.
	OverlapQueue OverlapPolicy = ledger.OverlapQueue
	// OverlapSkip records it as skipped.
	OverlapSkip OverlapPolicy = ledger.OverlapSkip
	// OverlapReplace cancels the earlier run, and starts this one when its handlers have returned.
	OverlapReplace OverlapPolicy = ledger.OverlapReplace
	// OverlapAllow starts it at once.
	OverlapAllow OverlapPolicy = ledger.OverlapAllow
)

// OnOverlap sets the overlap policy.
func OnOverlap(p OverlapPolicy) Option {
	return Option{func(s *ledger.Spec) { s.Overlap = new(keyword(p)) }}
}

// MaxQueue sets how many runs may wait under [OverlapQueue]; more are skipped. The default is 100, the most 5,000.
func MaxQueue(n int) Option { return Option{func(s *ledger.Spec) { s.MaxQueue = &n }} }

// Timeout fails an attempt, and cancels its context, after d. The default, 0, is no timeout.
func Timeout(d time.Duration) Option { return Option{func(s *ledger.Spec) { s.Timeout = &d }} }

// Retries sets how often each shard starts again after failing or timing out. The default is 0.
func Retries(n int) Option { return Option{func(s *ledger.Spec) { s.Retries = &n }} }

// Backoff sets the wait before a retry: it doubles from min to max, with jitter. The default is 1 s to 1 min.
func Backoff(min, max time.Duration) Option {
	return Option{func(s *ledger.Spec) { s.Backoff = &ledger.Backoff{Min: min, Max: max} }}
}

// AtMostOnce fails a task that was lost with its peer, or cut short by a shutdown, in place of starting it again.
func AtMostOnce() Option { return Option{func(s *ledger.Spec) { s.AtMostOnce = new(true) }} }

// Params sets [Task.Params]: up to 64 KiB of UTF-8. [WithParams] replaces it for one run.
func Params(s string) Option { return Option{func(spec *ledger.Spec) { spec.Params = &s }} }

// Then triggers each of the jobs once, when a whole run has succeeded.
// The child has its parent's ScheduledAt, and reads the rest with [Task.Parent].
func Then(jobs ...string) Option {
	jobs = slices.Clone(jobs)
	return Option{func(s *ledger.Spec) { s.Then = &jobs }}
}
