package jobkit

import (
	"context"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/x/jobkit/internal/ledger"
)

// GetRun returns a run as it stands, with the progress of its running tasks.
func (s *Scheduler) GetRun(ctx context.Context, id RunID) (RunInfo, error) {
	return getRun(ctx, s.ledger, id)
}

func getRun(ctx context.Context, l *ledger.Ledger, id RunID) (RunInfo, error) {
	r, err := l.View(ctx, id.clean())
	if err != nil {
		return RunInfo{}, err
	}
	return runInfo(r), nil
}

// RunFilter selects runs. The zero RunFilter selects all.
type RunFilter struct {
	Job string
	// States selects the runs that are in any of them.
	States []State
	// Since and Until bound CreatedAt: from Since, and before Until.
	Since, Until time.Time
	// After selects the runs that are listed after this one, to go on from the last of a page.
	After RunID
	// Brief leaves out the Tasks of sharded runs, which can be many.
	Brief bool
}

// Runs lists runs, newest first, reading a page at a time. An error ends the list.
func (s *Scheduler) Runs(ctx context.Context, f RunFilter) iter.Seq2[RunInfo, error] {
	return func(yield func(RunInfo, error) bool) {
		filter, err := s.runFilter(ctx, f)
		if err != nil {
			yield(RunInfo{}, err)
			return
		}
		for r, err := range s.ledger.Runs(ctx, filter) {
			var info RunInfo
			if err == nil {
				info = runInfo(r)
			}
			if !yield(info, err) {
				return
			}
		}
	}
}

func (s *Scheduler) runFilter(ctx context.Context, f RunFilter) (filter ledger.Filter, err error) {
	filter = ledger.Filter{After: f.After.clean(), Brief: f.Brief, Since: micros(f.Since), Until: micros(f.Until)}
	if strings.TrimSpace(f.Job) != "" {
		if filter.Job, err = ledger.CleanName("job name", f.Job); err != nil {
			return filter, err
		}
	}
	known := append([]ledger.State{ledger.Queued, ledger.Running}, ledger.FinalStates[:]...)
	for _, state := range f.States {
		i := slices.IndexFunc(known, func(k ledger.State) bool { return k.String() == keyword(state) })
		if i < 0 {
			return filter, ledger.Invalid(fmt.Errorf("the state %.40q is not one of %v", state, known))
		}
		filter.States = append(filter.States, known[i])
	}
	if !filter.Unindexed() {
		return filter, nil
	}
	peers, err := s.conn.Registry.List(ctx)
	for _, p := range peers {
		filter.Peers = append(filter.Peers, p.ID)
	}
	return filter, err
}

// micros gives 0 for the zero time alone.
func micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return max(t.Add(time.Microsecond-1).UnixMicro(), 1)
}

// LogLine is one line that a handler wrote with [Task.Logger].
type LogLine struct {
	Time    time.Time
	Level   slog.Level
	Attempt int
	// Text is the message, and then the attributes as key=value.
	Text string
	// Offset is what to pass to [Scheduler.Logs] for the lines after this one.
	Offset int64
	// Gap says that lines just before this one were dropped to keep the log within its limit.
	Gap bool
}

// Logs lists the stored lines of one shard of a run, oldest first, that follow
// an offset: 0 for the start. Lines are stored within a moment of being written,
// so call it again with the last line's Offset to follow a running task. An error ends the list.
func (s *Scheduler) Logs(ctx context.Context, id RunID, shard int, offset int64) iter.Seq2[LogLine, error] {
	return func(yield func(LogLine, error) bool) {
		for offset := offset; ; {
			lines, more, err := s.ledger.Logs(ctx, id.clean(), shard, offset)
			if err != nil {
				yield(LogLine{}, err)
				return
			}
			for _, line := range lines {
				if !yield(LogLine{timeOf(line.Time), slog.Level(line.Level), line.Attempt, line.Text, line.End, line.End-line.Cost() > offset}, nil) {
					return
				}
				offset = line.End
			}
			if !more {
				return
			}
		}
	}
}
