package jobkit

import (
	"context"
	"errors"
	"fmt"

	"github.com/x/jobkit/internal/ledger"
)

// onJob runs an operation on a job. One that this program declares, and no leader has stored yet, is stored first.
func (s *Scheduler) onJob(ctx context.Context, job string, operate func(name string) error) error {
	name, err := ledger.CleanName("job name", job)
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
	if err := s.ledger.Introduce(ctx, name, ledger.InZone(d.spec.Value(), s.config.Zone)); err != nil {
		return err
	}
	return operate(name)
}

// Pause stops a job's ticks until [Scheduler.Resume], across deploys. Runs that
// have begun or are queued go on, and the job can still be triggered.
func (s *Scheduler) Pause(ctx context.Context, job string) error {
	return s.onJob(ctx, job, func(name string) error { return s.ledger.SetPaused(ctx, name, true) })
}

// Resume starts a paused job's ticks again, from now. The time spent paused is not missed.
func (s *Scheduler) Resume(ctx context.Context, job string) error {
	return s.onJob(ctx, job, func(name string) error { return s.ledger.SetPaused(ctx, name, false) })
}

// Define makes a job at run time, or replaces one that Define made. It lives until [Scheduler.Remove].
// handler is the name of a job declared with [Handle]: its function is used, and not its options.
// While no live peer has that handler, the job's runs wait, and [JobInfo.Problem] says so.
func (s *Scheduler) Define(ctx context.Context, job, handler string, opts ...Option) error {
	name, nameErr := ledger.CleanName("job name", job)
	handler, handlerErr := ledger.CleanName("handler name", handler)
	spec, specErr := encodeOptions(opts)
	if err := errors.Join(nameErr, handlerErr, specErr); err != nil {
		return fmt.Errorf("job %.200q: %w", job, err)
	}
	if s.config.Mux.lookup(name) != nil {
		return ledger.DeclaredInCode(name)
	}
	return s.ledger.Define(ctx, name, handler, ledger.InZone(spec, s.config.Zone))
}

// Remove deletes a job that was made by Define, or that no replica declares any
// more, and cancels its open runs. Its history stays until it is trimmed.
func (s *Scheduler) Remove(ctx context.Context, job string) error {
	name, err := ledger.CleanName("job name", job)
	if err != nil {
		return err
	}
	return s.ledger.Remove(ctx, name)
}

// Override sets options over those that a job was declared with, across deploys.
// It replaces the job's last override, and with no options clears it.
func (s *Scheduler) Override(ctx context.Context, job string, opts ...Option) error {
	spec, err := encodeOptions(opts)
	if err != nil {
		return fmt.Errorf("job %.200q: %w", job, err)
	}
	if spec == "{}" {
		spec = ""
	}
	return s.onJob(ctx, job, func(name string) error { return s.ledger.Override(ctx, name, spec) })
}
