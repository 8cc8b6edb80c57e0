package ledger

import (
	"context"
	"fmt"

	"github.com/x/jobkit/internal/store"
)

// LogLine is one line of a task's log. A run's lines share one index, ordered by shard and End.
type LogLine struct {
	// End is the cost of the task's log up to and including this line.
	End            int64
	Time           int64
	Level, Attempt int
	Text           string
}

// lineOverhead is about what Redis spends on a line beyond its text.
const lineOverhead = 120

// Cost is what the line counts towards the limits.
func (line LogLine) Cost() int64 { return int64(len(line.Text)) + lineOverhead }

func logKey(shard int, end int64) string { return ascending(int64(shard)) + ascending(end) }

// putLines stores an update's lines, and drops the task's oldest so that LogBytes are left.
func putLines(b *store.Batch, e *encoder, u *Update) {
	if len(u.Lines) == 0 {
		return
	}
	run, shard := SplitTicket(u.Ticket)
	for _, line := range u.Lines {
		e.raw(logKey(shard, line.End))
		e.int(line.Time)
		e.int(int64(line.Level))
		e.count(line.Attempt)
		e.text(line.Text)
		b.Insert(logIndex(run), e.take())
	}
	if dropped := u.LogEnd - u.LogBytes; dropped > 0 {
		b.RemoveRange(logIndex(run), logKey(shard, 0), logKey(shard, dropped+1))
	}
}

// Logs reads a page of a task's lines that end after offset.
func (l *Ledger) Logs(ctx context.Context, run string, shard int, offset int64) (lines []LogLine, more bool, err error) {
	if shard < 0 || shard >= MaxShards || offset < 0 {
		return nil, false, Invalid(fmt.Errorf("the shard is %d and the offset %d: neither may be negative, and the shard must be under %d", shard, offset, MaxShards))
	}
	values, err := l.read(ctx, func(b *store.Batch) {
		b.Range(logIndex(run), logKey(shard, offset+1), logKey(shard+1, 0), pageSize)
		b.Get(runTable, run)
	})
	if err != nil {
		return nil, false, err
	}
	var r Run
	if _, err := r.decodeHead(run, values[1][0]); err != nil {
		return nil, false, noSuchRun(run)
	}
	if r.Total > 0 && shard >= r.Total {
		return nil, false, fmt.Errorf("shard %d of run %q: %w; it has %d", shard, run, ErrNotFound, r.Total)
	}
	for _, member := range values[0] {
		d := decoder{rest: member}
		key := d.raw(2 * sortKeySize)
		line := LogLine{Time: d.int(), Level: int(d.int()), Attempt: d.count(), Text: d.text()}
		if d.bad {
			return nil, false, errUnreadable
		}
		line.End = sortKeyValue(key[sortKeySize:])
		lines = append(lines, line)
	}
	return lines, len(lines) == pageSize, nil
}
