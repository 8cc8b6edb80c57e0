package ledger

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/x/jobkit/internal/store"
)

// TrimGrace is how long a triggered or retried run outlives the count limit, so that whoever waits for it sees its end.
const TrimGrace = 10 * time.Second

// trimPage is how many runs one call removes.
const trimPage = 500

// TrimJobs removes the runs of jobs beyond Retention.Runs, and returns the jobs that have some left in their grace.
func (l *Ledger) TrimJobs(ctx context.Context, names []string) (again []string, err error) {
	// Spared runs stay in the index, so each job's next page starts after them.
	skip := map[string]int{}
	limit := max(trimPage/max(len(names), 1), min(l.Retention.Runs/5+4, trimPage))
	for len(names) > 0 {
		values, err := l.read(ctx, func(b *store.Batch) {
			for _, name := range names {
				b.Skip(historyIndex(name), l.Retention.Runs+skip[name], limit)
			}
		})
		if err != nil {
			return nil, err
		}
		var victims []victim
		var longer []string
		for i, name := range names {
			victims = appendVictims(victims, name, values[i])
			if len(values[i]) == limit {
				longer = append(longer, name)
			}
		}
		graceFrom := l.Clock.Now().Add(-TrimGrace).UnixMilli()
		kept, _, err := l.trim(ctx, victims, func(r *Run) bool {
			if graced := (r.retried || !r.scheduledByJob()) && r.Ended > graceFrom; !graced {
				return true
			}
			again = append(again, JobOf(r.ID))
			return false
		})
		if err != nil {
			return nil, err
		}
		for _, v := range kept {
			skip[JobOf(v.id)]++
		}
		names, limit = longer, max(trimPage/max(len(longer), 1), limit)
	}
	slices.Sort(again)
	return slices.Compact(again), nil
}

// TrimOldest removes a page of the oldest runs that are past Retention.Age or,
// while excess bytes are left, of any age. position is "" for the oldest, and
// otherwise what TrimOldest returned, to pass over what it spared.
func (l *Ledger) TrimOldest(ctx context.Context, position string, excess int64) (next string, freed int64, more bool, err error) {
	cutoff := l.Clock.Now().Add(-l.Retention.Age).UnixMicro()
	newest := descending(max(cutoff, 0))
	if excess > 0 {
		newest = ""
	}
	values, err := l.read(ctx, func(b *store.Batch) { b.RangeBack(timelineIndex, newest, position, trimPage) })
	if err != nil || len(values[0]) == 0 {
		return position, 0, false, err
	}
	members, enough := values[0], false
	next = members[len(members)-1]
	_, freed, err = l.trim(ctx, appendVictims(nil, "", members), func(r *Run) bool {
		if excess > 0 || r.Ended*1000 < cutoff {
			excess -= r.bytes
			return true
		}
		if !enough && r.Order >= cutoff {
			next, enough = r.timelineMember()+"\x00", true
		}
		return false
	})
	return next, freed, len(members) == trimPage && !enough, err
}

// victim is a run that an index offers for trimming.
type victim struct{ id, orderKey string }

func appendVictims(victims []victim, job string, members []string) []victim {
	for i, id := range memberIDs(job, members) {
		victims = append(victims, victim{id, members[i][:min(sortKeySize, len(members[i]))]})
	}
	return victims
}

// trim removes the victims that have ended, are no job's landmark, and that wanted agrees to.
func (l *Ledger) trim(ctx context.Context, victims []victim, wanted func(*Run) bool) (kept []victim, freed int64, err error) {
	for page := range slices.Chunk(victims, trimPage) {
		seen, err := l.inspect(ctx, page)
		if err != nil {
			return nil, 0, err
		}
		b := store.Batch{Records: len(page)}
		var r Run
		var bytes int64
		var timeline []string
		for i, v := range page {
			record := seen.records[i]
			if _, err := r.decodeHead(v.id, record); err != nil {
				r = Run{Total: MaxShards, unusual: true} // whatever is left of it goes
			} else if r.listed || !r.State.Final() || seen.landmarks[JobOf(v.id)].has(v.id) || !wanted(&r) {
				kept = append(kept, v)
				continue
			}
			// Retry may reopen a run meanwhile, but never one that succeeded.
			if r.State != Succeeded {
				b.Expect(runTable, v.id, record[:min(len(record), 1)])
			}
			v.remove(&b, &r)
			timeline, bytes = append(timeline, v.orderKey+v.id), bytes+r.bytes
		}
		if len(timeline) == 0 {
			continue
		}
		// In order, each removal finds the part of the index that it needs in the processor's cache.
		slices.Sort(timeline)
		for _, member := range timeline {
			b.Remove(timelineIndex, member)
		}
		// A repeated call, or a second trimmer, must not count the same bytes again.
		b.Expect(store.Meta, trimmedField, seen.mark)
		b.Put(store.Meta, trimmedField, rand.Text())
		b.Increment(totalTable, bytesField, -bytes)
		reply, err := l.Do(ctx, &b)
		if err != nil {
			return nil, 0, err
		}
		if reply.Status == store.Applied {
			freed += bytes
		}
	}
	return kept, freed, nil
}

// inspection is a page of victims, read at one moment.
type inspection struct {
	records   []string
	landmarks map[string]landmarks
	// mark names the last trim.
	mark string
}

type landmarks struct{ success, failure Landmark }

func (m landmarks) has(id string) bool {
	suffix := suffixOf(id)
	return suffix == m.success.suffix || suffix == m.failure.suffix
}

func (l *Ledger) inspect(ctx context.Context, victims []victim) (inspection, error) {
	ids, jobs := make([]string, len(victims)), make([]string, len(victims))
	for i, v := range victims {
		ids[i], jobs[i] = v.id, JobOf(v.id)
	}
	jobs = slices.Compact(jobs)
	values, err := l.read(ctx, func(b *store.Batch) {
		b.Get(runTable, ids...)
		b.Get(standingTable, jobs...)
		b.Get(store.Meta, trimmedField)
	})
	if err != nil {
		return inspection{}, err
	}
	seen := inspection{records: values[0], landmarks: make(map[string]landmarks, len(jobs)), mark: values[2][0]}
	for i, job := range jobs {
		var s Standing
		if s.decode(values[1][i]) == nil {
			seen.landmarks[job] = landmarks{s.LastSuccess, s.LastFailure}
		}
	}
	return seen, nil
}

// remove deletes all of a run but its place in the timeline.
func (v victim) remove(b *store.Batch, r *Run) {
	b.Delete(runTable, v.id)
	b.Remove(historyIndex(JobOf(v.id)), v.orderKey+suffixOf(v.id))
	if r.unusual {
		b.Remove(unusualIndex, v.orderKey+v.id)
	}
	if r.Total > 1 {
		b.DropTable(taskTable(v.id))
	}
	if r.logged || r.Total > 1 {
		b.DropIndex(logIndex(v.id))
	}
}

// TrimMinutes removes the counts that are over a day old.
func (l *Ledger) TrimMinutes(ctx context.Context) error {
	values, err := l.read(ctx, func(b *store.Batch) { b.Fields(minuteTable) })
	if err != nil {
		return err
	}
	var b store.Batch
	for _, field := range values[0] {
		if minuteOf(field) < l.oldestMinute() {
			b.Delete(minuteTable, field)
		}
	}
	if len(b.Writes) > 0 {
		_, err = l.Do(ctx, &b)
	}
	return err
}
