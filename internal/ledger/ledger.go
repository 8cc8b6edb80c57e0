package ledger

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/x/jobkit/internal/store"
)

// Ledger is one scheduler's access to the records of its app. It is safe for concurrent use.
type Ledger struct {
	Store        store.Store
	Plans        *Plans
	Retention    Retention
	MisfireAfter time.Duration
	// Emit must not block.
	Emit  func(Event)
	Clock Clock
}

// Do runs a batch, and sets the clock by its reply.
func (l *Ledger) Do(ctx context.Context, b *store.Batch) (store.Reply, error) {
	sent := time.Now()
	reply, err := l.Store.Do(ctx, b)
	if err == nil {
		l.Clock.observe(reply.Now, sent, time.Now())
	}
	return reply, err
}

// read runs a batch with no conditions.
func (l *Ledger) read(ctx context.Context, fill func(*store.Batch)) ([][]string, error) {
	var b store.Batch
	fill(&b)
	reply, err := l.Do(ctx, &b)
	return reply.Values, err
}

// pageSize is how many records one call reads.
const pageSize = 500

func (l *Ledger) get(ctx context.Context, t store.Table, fields []string) ([]string, error) {
	var all []string
	for page := range slices.Chunk(fields, pageSize) {
		values, err := l.read(ctx, func(b *store.Batch) { b.Get(t, page...) })
		if err != nil {
			return nil, err
		}
		all = append(all, values[0]...)
	}
	return all, nil
}

// Describe reads jobs without their runs. A name that is unknown gives a Job that does not exist.
func (l *Ledger) Describe(ctx context.Context, names []string) ([]*Job, error) {
	jobs := make([]*Job, 0, len(names))
	for page := range slices.Chunk(names, pageSize) {
		values, err := l.read(ctx, func(b *store.Batch) {
			b.Get(definitionTable, page...)
			b.Get(standingTable, page...)
		})
		if err != nil {
			return nil, err
		}
		for i, name := range page {
			jobs = append(jobs, decodeJob(name, values[0][i], values[1][i], l.Plans))
		}
	}
	return jobs, nil
}

// Load reads jobs with their open runs. That takes several calls, so what it
// returns may mix two versions of a job; saving such a job fails.
func (l *Ledger) Load(ctx context.Context, names []string) ([]*Job, error) {
	jobs, err := l.Describe(ctx, names)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, j := range jobs {
		for _, suffix := range j.OpenRuns {
			ids = append(ids, runID(j.Name, suffix))
		}
	}
	runs, err := l.LoadRuns(ctx, ids)
	if err != nil {
		return nil, err
	}
	for _, j := range jobs {
		for _, r := range runs[:len(j.OpenRuns)] {
			if r != nil {
				j.addLoaded(r)
			} else {
				j.dirty = true // a run whose record is gone must not hold the slot for ever
			}
		}
		runs, j.OpenRuns = runs[len(j.OpenRuns):], nil
	}
	return jobs, nil
}

// LoadRuns reads runs with their tasks. It gives nil for one that is absent or unreadable.
func (l *Ledger) LoadRuns(ctx context.Context, ids []string) ([]*Run, error) {
	runs, err := l.loadHeads(ctx, ids)
	if err != nil {
		return nil, err
	}
	return runs, l.loadTasks(ctx, runs)
}

func (l *Ledger) loadHeads(ctx context.Context, ids []string) ([]*Run, error) {
	records, err := l.get(ctx, runTable, ids)
	runs := make([]*Run, len(records))
	for i, record := range records {
		if r, err := decodeRun(ids[i], record); err == nil {
			runs[i] = r
		}
	}
	return runs, err
}

// tasksPerRead is how many tasks one call reads, unless one run has more.
const tasksPerRead = 2000

// loadTasks completes the runs of several shards, and sets those to nil whose tasks are unreadable.
func (l *Ledger) loadTasks(ctx context.Context, runs []*Run) error {
	for next := 0; next < len(runs); {
		var b store.Batch
		var positions []int
		for tasks := 0; next < len(runs) && tasks < tasksPerRead; next++ {
			if r := runs[next]; r != nil && r.Total > 1 {
				b.All(taskTable(r.ID))
				positions, tasks = append(positions, next), tasks+r.Total
			}
		}
		if len(positions) == 0 {
			break
		}
		reply, err := l.Do(ctx, &b)
		if err != nil {
			return err
		}
		for i, position := range positions {
			if runs[position].decodeTasks(reply.Values[i]) != nil {
				runs[position] = nil
			}
		}
	}
	return nil
}

func noSuchRun(id string) error {
	return fmt.Errorf("run %.300q: %w; it may have been trimmed from the history", id, ErrNotFound)
}
