package ledger

import (
	"context"
	"iter"
	"slices"

	"github.com/x/jobkit/internal/store"
)

// Filter selects runs. Empty fields select all.
type Filter struct {
	Job    string
	States []State
	// Since and Until bound Run.Order, the first inclusively.
	Since, Until int64
	// After is the ID of the run that the previous page ended with.
	After string
	// Brief leaves out the tasks of runs that have several.
	Brief bool
	// Peers are the IDs of the registered peers; see Unindexed.
	Peers []string
}

// Unindexed reports whether Runs needs Peers: a run that started at once is known to be open only by its ticket.
func (f Filter) Unindexed() bool { return f.unusual() && slices.ContainsFunc(f.States, isOpen) }

func isOpen(s State) bool { return !s.Final() }

func (f Filter) unusual() bool {
	return f.Job == "" && len(f.States) > 0 && !slices.Contains(f.States, Succeeded)
}

// firstPage is small, since most callers stop after a screenful.
const firstPage = 64

// Runs lists the runs that match, newest first, as View shows them.
func (l *Ledger) Runs(ctx context.Context, f Filter) iter.Seq2[*Run, error] {
	return func(yield func(*Run, error) bool) {
		for members, err := range l.members(ctx, f) {
			var runs []*Run
			if err == nil {
				runs, err = l.matching(ctx, f, members)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			for _, r := range runs {
				if !yield(r, nil) {
					return
				}
			}
		}
	}
}

// members lists pages of the index that suits f, between its bounds.
func (l *Ledger) members(ctx context.Context, f Filter) iter.Seq2[[]string, error] {
	return func(yield func([]string, error) bool) {
		index := timelineIndex
		if f.Job != "" {
			index = historyIndex(f.Job)
		} else if f.unusual() {
			index = unusualIndex
		}
		after, before, err := l.bounds(ctx, f)
		var extra []string
		if err == nil && f.Unindexed() {
			extra, err = l.ticketed(ctx, f.Peers)
			extra = slices.DeleteFunc(extra, func(m string) bool { return m <= after || (before != "" && m >= before) })
		}
		for size := firstPage; err == nil; size = min(2*size, pageSize) {
			var values [][]string
			if values, err = l.read(ctx, func(b *store.Batch) { b.Range(index, after, before, size) }); err != nil {
				break
			}
			page, last, merged := values[0], len(values[0]) < size, len(extra)
			if !last {
				after = page[size-1]
				merged, _ = slices.BinarySearch(extra, after+"\x00")
			}
			page, extra = append(page, extra[:merged]...), extra[merged:]
			slices.Sort(page)
			if !yield(slices.Compact(page), nil) || last {
				return
			}
		}
		yield(nil, err)
	}
}

func (l *Ledger) bounds(ctx context.Context, f Filter) (after, before string, err error) {
	if f.Since > 0 {
		before = descending(f.Since - 1)
	}
	if f.Until > 0 {
		after = descending(f.Until - 1)
	}
	if f.After == "" {
		return after, before, nil
	}
	runs, err := l.loadHeads(ctx, []string{f.After})
	switch {
	case err != nil:
		return "", "", err
	case runs[0] == nil:
		return "", "", noSuchRun(f.After)
	case f.Job != "":
		return max(after, runs[0].historyMember()), before, nil
	}
	return max(after, runs[0].timelineMember()), before, nil
}

// ticketed returns the sorted timeline members of the runs that peers hold tickets of.
func (l *Ledger) ticketed(ctx context.Context, peers []string) ([]string, error) {
	var ids, members []string
	for _, peer := range peers {
		values, err := l.read(ctx, func(b *store.Batch) { b.Fields(ticketTable(peer)) })
		if err != nil {
			return nil, err
		}
		for _, name := range values[0] {
			id, _ := SplitTicket(name)
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	runs, err := l.loadHeads(ctx, slices.Compact(ids))
	for _, r := range runs {
		if r != nil {
			members = append(members, r.timelineMember())
		}
	}
	slices.Sort(members)
	return members, err
}

// memberIDs returns the run IDs in members of a job's history or, if job is "", of the timeline.
func memberIDs(job string, members []string) []string {
	ids := make([]string, len(members))
	for i, member := range members {
		if ids[i] = member[min(sortKeySize, len(member)):]; job != "" {
			ids[i] = runID(job, ids[i])
		}
	}
	return ids
}

func (l *Ledger) matching(ctx context.Context, f Filter, members []string) ([]*Run, error) {
	runs, err := l.loadHeads(ctx, memberIDs(f.Job, members))
	if err != nil {
		return nil, err
	}
	unwanted := func(r *Run) bool { return len(f.States) > 0 && !slices.Contains(f.States, r.State) }
	// The overlay may yet show a Running run as Queued.
	runs = slices.DeleteFunc(runs, func(r *Run) bool { return r == nil || (r.State != Running && unwanted(r)) })
	if !f.Brief {
		if err := l.loadTasks(ctx, runs); err != nil {
			return nil, err
		}
		runs = slices.DeleteFunc(runs, func(r *Run) bool { return r == nil })
	}
	if err := l.overlay(ctx, runs); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(runs, unwanted), nil
}
