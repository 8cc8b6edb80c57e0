package jobkit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/x/jobkit/internal/hint"
	"github.com/x/jobkit/internal/ledger"
)

// TriggerOption sets one thing about a triggered run. The zero TriggerOption does nothing.
type TriggerOption struct{ apply func(*ledger.Trigger) error }

// WithParams replaces the job's [Params] for this run, with up to 64 KiB.
func WithParams(params string) TriggerOption {
	return TriggerOption{func(t *ledger.Trigger) error {
		t.Params = &params
		return ledger.CheckSize("WithParams", params, ledger.MaxParamsBytes)
	}}
}

// WithTime sets the run's ScheduledAt. A past time backfills, and a future one makes the run wait.
func WithTime(at time.Time) TriggerOption {
	return TriggerOption{func(t *ledger.Trigger) error {
		t.Time = ceilMilli(at)
		return ledger.CheckTime("the time of WithTime", t.Time)
	}}
}

// WithPeer runs every task of the run on the peers with this [Config.Name].
// If there is none, the run waits, and holds up the job's queue, until one comes or it is canceled.
func WithPeer(name string) TriggerOption {
	return TriggerOption{func(t *ledger.Trigger) (err error) {
		t.Peer, err = ledger.CleanName("name in WithPeer", name)
		return err
	}}
}

// WithKey makes the run's ID derive from a key of up to 1 KiB. While that run is
// kept, another trigger of the job with the same key starts nothing and returns the same ID.
func WithKey(key string) TriggerOption {
	return TriggerOption{func(t *ledger.Trigger) error {
		if t.Key = strings.TrimSpace(key); t.Key == "" {
			return ledger.Invalid(errors.New("the key in WithKey is empty"))
		}
		return ledger.CheckSize("WithKey", t.Key, ledger.MaxKeyBytes)
	}}
}

// Trigger stores a run of a job, paused or not, and returns its ID without waiting for it.
// The run follows the job's overlap policy. After an error from Redis the run
// may exist all the same; use [WithKey] to repeat the call safely.
func (s *Scheduler) Trigger(ctx context.Context, job string, opts ...TriggerOption) (RunID, error) {
	var id string
	err := s.onJob(ctx, job, func(name string) (err error) {
		t := ledger.Trigger{Job: name}
		for _, opt := range opts {
			if opt.apply == nil {
				continue
			}
			if err := opt.apply(&t); err != nil {
				return fmt.Errorf("job %q: %w", name, err)
			}
		}
		id, err = s.ledger.Trigger(ctx, t)
		return err
	})
	return RunID(id), err
}

// Wait returns a run once it has ended. The error is nil for a run that ended
// badly: see its State. Wait outlasts an outage of Redis, until ctx ends.
func (s *Scheduler) Wait(ctx context.Context, id RunID) (RunInfo, error) {
	for pause := time.Millisecond; ; pause = min(pause*3/2, s.config.Heartbeat/4) {
		state, err := s.ledger.RunState(ctx, id.clean())
		if err == nil && state.Final() {
			var run RunInfo
			// A Retry may have reopened it since.
			if run, err = s.GetRun(ctx, id); err == nil && run.State.Final() {
				return run, nil
			}
		}
		if errors.Is(err, ErrNotFound) || hopeless(err) {
			return RunInfo{}, err
		}
		if !hint.Sleep(ctx, pause, nil) {
			return RunInfo{}, ctx.Err()
		}
	}
}

// CancelOption changes what [Scheduler.Cancel] does. The zero CancelOption does nothing.
type CancelOption struct{ force bool }

// Force also frees the run's overlap slot, without waiting for its handlers to return.
// It is for a stuck handler, which may then overlap the job's next run.
func Force() CancelOption { return CancelOption{force: true} }

// Cancel ends a run at once, and cancels its handlers' contexts with [ErrCanceled].
// The job's next run still waits for them to return. A run that has ended keeps its state.
func (s *Scheduler) Cancel(ctx context.Context, id RunID, opts ...CancelOption) error {
	return s.ledger.Cancel(ctx, id.clean(), slices.Contains(opts, Force()))
}

// Retry queues a failed, canceled or skipped run again, under the same ID. Only the
// shards that did not succeed start, from their checkpoints and with fresh retries.
// Unless the job allows overlap, the run waits for earlier ones.
func (s *Scheduler) Retry(ctx context.Context, id RunID) error {
	return s.ledger.Retry(ctx, id.clean())
}
