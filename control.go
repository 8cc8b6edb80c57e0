package jobkit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/x/jobkit/internal/model"
)

// onJob runs an operation on a job. One that this program declares, and no leader has stored yet, is stored first.
func (s *Scheduler) onJob(ctx context.Context, job string, operate func(name string) error) error {
	name, err := model.CleanName("job name", job)
	if err != nil {
		return err
	}
	if err := operate(name); !errors.Is(err, ErrNotFound) {
		return err
	}
	d := s.config.Mux.lookup(name)
	if d == nil {
		return s.ledger.NoSuchJob(ctx, name)
	}
	if err := s.ledger.Introduce(ctx, name, model.InZone(*d.spec, s.config.Zone)); err != nil {
		return err
	}
	return operate(name)
}

// Pause stops a job's ticks until [Scheduler.Resume], across deploys. Runs that
// have begun or are queued go on, and the job can still be triggered. To stop those too, use [Scheduler.Hold].
func (s *Scheduler) Pause(ctx context.Context, job string) error {
	return s.onJob(ctx, job, func(name string) error { return s.ledger.SetPaused(ctx, name, true) })
}

// Resume starts a paused job's ticks again, from now. The time spent paused is not missed.
func (s *Scheduler) Resume(ctx context.Context, job string) error {
	return s.onJob(ctx, job, func(name string) error { return s.ledger.SetPaused(ctx, name, false) })
}

// Hold is the emergency stop for one job, and outlives deploys. Until [Scheduler.Release] nothing of it starts: no tick,
// queued run, retry, trigger, child or step. Handlers that are running go on.
// A pipeline's hold also stops the runs of its steps, as soon as the leader hears of it, and no other run of their jobs.
func (s *Scheduler) Hold(ctx context.Context, job string) error {
	return s.onJob(ctx, job, func(name string) error { return s.ledger.SetHeld(ctx, name, true) })
}

// Release ends a job's hold. What has waited starts, and the misfire policy decides which ticks of that time still run.
func (s *Scheduler) Release(ctx context.Context, job string) error {
	return s.onJob(ctx, job, func(name string) error { return s.ledger.SetHeld(ctx, name, false) })
}

// HoldApp is [Scheduler.Hold] for every job at once, in one write.
func (s *Scheduler) HoldApp(ctx context.Context) error { return s.ledger.SetAppHeld(ctx, true) }

// ReleaseApp ends the app's hold. It leaves each job's own hold and pause as they are.
func (s *Scheduler) ReleaseApp(ctx context.Context) error { return s.ledger.SetAppHeld(ctx, false) }

// Define makes a job at run time, or replaces one that Define made. It lives until [Scheduler.Remove].
// handler is the name of a job declared with [Handle]: its function is used, and of its options only [Uses] and [Needs].
// While no live peer has that handler, the job's runs wait, and [JobInfo.Problem] says so.
func (s *Scheduler) Define(ctx context.Context, job, handler string, opts ...Option) error {
	if d := s.config.Mux.lookup(strings.TrimSpace(handler)); d != nil && d.fn == nil {
		return model.Invalid(fmt.Errorf("job %.200q: %q is a pipeline, and has no handler: use DefinePipeline, with it as a step", job, handler))
	}
	return s.define(ctx, job, handler, opts)
}

func (s *Scheduler) define(ctx context.Context, job, handler string, opts []Option) error {
	name, nameErr := model.CleanName("job name", job)
	handler, handlerErr := model.CleanName("handler name", handler)
	spec, specErr := encodeOptions(opts)
	if err := errors.Join(cmp.Or(nameErr, handlerErr), specErr); err != nil {
		return fmt.Errorf("job %.200q: %w", job, err)
	}
	if s.config.Mux.lookup(name) != nil {
		return model.DeclaredInCode(name)
	}
	return s.ledger.Define(ctx, name, handler, spec, s.config.Zone)
}

// Remove deletes a job that was made by Define, or that no replica declares any
// more, and cancels its open runs. Its history stays until it is trimmed.
func (s *Scheduler) Remove(ctx context.Context, job string) error {
	name, err := model.CleanName("job name", job)
	if err != nil {
		return err
	}
	return s.ledger.Remove(ctx, name)
}

// Override sets options over those that a job was declared with, across deploys.
// It replaces the job's last override, and with no options clears it.
func (s *Scheduler) Override(ctx context.Context, job string, opts ...Option) error {
	spec, err := encodeOverride(job, opts)
	if err != nil {
		return err
	}
	return s.onJob(ctx, job, func(name string) error { return s.ledger.Override(ctx, name, spec) })
}

// encodeOverride gives "" for no options.
func encodeOverride(job string, opts []Option) (string, error) {
	switch spec, err := encodeOptions(opts); {
	case err != nil:
		return "", fmt.Errorf("job %.200q: %w", job, err)
	case spec == "{}":
		return "", nil
	default:
		return spec, nil
	}
}

// JobPreview is what a job would be like with some options.
type JobPreview struct {
	// Options are those that would be in effect.
	Options JobOptions
	// Next holds its next five ticks in UTC, or fewer if its schedule ends.
	Next []time.Time
}

// Preview returns the job as [Scheduler.Override] would leave it or, if job is "", as [Scheduler.Define] would make it.
// It returns the same errors about options as they do, and changes nothing.
func (s *Scheduler) Preview(ctx context.Context, job string, opts ...Option) (preview JobPreview, err error) {
	const ticksShown = 5
	spec, err := encodeOverride(job, opts)
	if err != nil {
		return preview, err
	}
	j, ticks, err := s.ledger.Preview(ctx, strings.TrimSpace(job), spec, s.config.Zone, ticksShown)
	if err != nil {
		return preview, err
	}
	jobs, err := s.archive.Complete(ctx, []*model.Job{j})
	if err != nil {
		return preview, err
	}
	return JobPreview{jobOptions(j.Plan, jobs[0].HandlerPlan), timesOf(ticks)}, nil
}
