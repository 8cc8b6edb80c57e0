package leader

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/x/jobkit/internal/hint"
	"github.com/x/jobkit/internal/ledger"
)

const (
	jobsPerTrim = 45
	// sweepEvery is how often runs that were spared are looked at again.
	sweepEvery = 10 * time.Minute
)

// trimmer keeps the history within its retention, beside the loop so that it delays no tick.
type trimmer struct {
	*Leader
	wake hint.Signal

	mu   sync.Mutex
	jobs map[string]bool
	// bytes is the app's size, or 0 once it has been acted on.
	bytes atomic.Int64

	// graced holds the jobs to trim again, and when.
	graced map[string]time.Time
	// position is how far the oldest runs have been looked at.
	position string
	swept    time.Time
}

func newTrimmer(l *Leader) *trimmer {
	return &trimmer{Leader: l, wake: hint.NewSignal(), jobs: map[string]bool{}, graced: map[string]time.Time{}}
}

// add asks for jobs to be trimmed by count, at the next beat.
func (t *trimmer) add(jobs []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, job := range jobs {
		t.jobs[job] = true
	}
}

// setBytes passes on the app's size, and starts a round.
func (t *trimmer) setBytes(bytes int64) {
	t.bytes.Store(bytes)
	t.wake.Raise()
}

// excess returns the bytes to free by the latest size, or known if no new size has come.
func (t *trimmer) excess(known int64) int64 {
	if bytes := t.bytes.Swap(0); bytes > 0 {
		limit := t.Ledger.Retention.Bytes
		return bytes - (limit - limit/20) // room for what comes before the next size does
	}
	return known
}

func (t *trimmer) run(ctx context.Context) {
	// Rounds keep clear of the scan, and so of the start of a term.
	for hint.Sleep(ctx, sweepEvery, t.wake) && hint.Sleep(ctx, t.Beat/4, nil) {
		if err := t.round(ctx); err != nil && ctx.Err() == nil {
			t.Log.Debug("trimming the history failed, and is tried again", "error", err)
		}
	}
}

func (t *trimmer) round(ctx context.Context) error {
	t.mu.Lock()
	asked := t.jobs
	t.jobs = map[string]bool{}
	t.mu.Unlock()
	if err := t.byCount(ctx, asked); err != nil {
		return err
	}
	if time.Since(t.swept) >= sweepEvery {
		t.position, t.swept = "", time.Now()
		if err := t.Ledger.TrimMinutes(ctx); err != nil {
			return err
		}
	}
	return t.byAgeAndBytes(ctx, t.excess(0))
}

func (t *trimmer) byCount(ctx context.Context, asked map[string]bool) error {
	for job, at := range t.graced {
		if time.Now().Before(at) {
			delete(asked, job)
		} else {
			asked[job] = true
			delete(t.graced, job)
		}
	}
	for names := range slices.Chunk(slices.Sorted(maps.Keys(asked)), jobsPerTrim) {
		again, err := t.Ledger.TrimJobs(ctx, names)
		if err != nil {
			return err
		}
		for _, job := range again {
			t.graced[job] = time.Now().Add(ledger.TrimGrace)
		}
		// Going through every job of a busy app takes seconds, and the size must not wait for that.
		if excess := t.excess(0); excess > 0 {
			if err := t.byAgeAndBytes(ctx, excess); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *trimmer) byAgeAndBytes(ctx context.Context, excess int64) error {
	for {
		position, freed, more, err := t.Ledger.TrimOldest(ctx, t.position, excess)
		if err != nil {
			return err
		}
		t.position, excess = position, t.excess(excess-freed)
		if !more {
			if excess > 0 {
				t.position = "" // all that is left was spared, and may not be next time
			}
			return nil
		}
	}
}
