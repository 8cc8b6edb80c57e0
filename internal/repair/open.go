package repair

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/x/jobkit/internal/hint"
	"github.com/x/jobkit/internal/ledger"
	"github.com/x/jobkit/internal/model"
	"github.com/x/jobkit/internal/record"
	"github.com/x/jobkit/internal/store"
)

// An open run always waits for something that is stored: a note, a ticket, or its place in its job. If that is gone, it waits for ever.
//
// These things are in different keys and change all the time, so one look proves nothing. A gap is real if it is still there
// at a second look, and no note that would close it was in the inbox in between. A run that moves on can seem to have a gap at
// each look, so a gap names the very thing that is missing, and the second look reads a run and its job at one moment.

// beatsAfterLostTicket lets a peer notice that a ticket is gone, and cancel the handler, before the task is started again.
const beatsAfterLostTicket = 2

// gap names one thing that an open run lacks.
type gap struct {
	run string
	// key is where it should be, and subject tells it from the run's other gaps, and from those that it may have later.
	key, subject string
}

// remedy closes a gap. If it is empty, the run's job is recovered.
type remedy struct {
	note *model.Note
	stop *model.TicketRef
}

// sighting is an open run and its job, as one look has read them.
type sighting struct {
	run *model.Run
	job *model.Job
}

func has(gaps map[gap]remedy, g gap) bool {
	_, found := gaps[g]
	return found
}

func (r *repairer) checkOpenRuns(ctx context.Context, runs []*model.Run) error {
	// A run that is this new has hardly had the time to be taken in.
	recent := r.ledger.Clock.Now().Add(-r.beat).UnixMicro()
	runs = slices.DeleteFunc(slices.Clone(runs), func(run *model.Run) bool { return (!run.Listed && run.State.Final()) || run.Order > recent })
	seen, err := r.firstLook(ctx, runs)
	if err != nil {
		return err
	}
	first, err := r.findGaps(ctx, seen)
	if err != nil || len(first) == 0 {
		return err
	}
	wait := time.Duration(0)
	for _, fix := range first {
		if fix.note != nil && fix.note.Kind == model.NoteReports {
			wait = beatsAfterLostTicket * r.beat
		}
	}
	if !hint.Sleep(ctx, wait, nil) {
		return ctx.Err()
	}
	if err := r.dropThoseWithNotes(ctx, first); err != nil {
		return err
	}
	if seen, err = r.secondLook(ctx, first); err != nil {
		return err
	}
	// A run that has replaced another has the same ID, and was not looked at before.
	seen = slices.DeleteFunc(seen, func(s sighting) bool {
		return !slices.ContainsFunc(runs, func(run *model.Run) bool { return run.Order == s.run.Order })
	})
	second, err := r.findGaps(ctx, seen)
	if err != nil {
		return err
	}
	maps.DeleteFunc(second, func(g gap, _ remedy) bool { return !has(first, g) })
	return r.closeGaps(ctx, seen, second)
}

// firstLook reads the jobs of runs that have been read already, so a job may be newer than its run.
func (r *repairer) firstLook(ctx context.Context, runs []*model.Run) ([]sighting, error) {
	names := make([]string, len(runs))
	for i, run := range runs {
		names[i] = model.JobOf(run.ID)
	}
	jobs, err := r.describe(ctx, names)
	seen := make([]sighting, len(runs))
	for i, run := range runs {
		seen[i] = sighting{run, jobs[model.JobOf(run.ID)]}
	}
	return seen, err
}

// secondLook reads each run that has a gap in one call with its job. It returns them oldest first.
func (r *repairer) secondLook(ctx context.Context, gaps map[gap]remedy) (seen []sighting, err error) {
	byJob := map[string][]string{}
	for g := range gaps {
		byJob[model.JobOf(g.run)] = append(byJob[model.JobOf(g.run)], g.run)
	}
	for name, ids := range byJob {
		slices.Sort(ids)
		for ids = slices.Compact(ids); len(ids) > 0; {
			job, runs, err := r.ledger.DescribeWithHeads(ctx, name, ids)
			if err != nil {
				return nil, err
			}
			for _, run := range runs {
				if understood(run) != nil {
					seen = append(seen, sighting{run, job})
				}
			}
			ids = ids[len(runs):]
		}
	}
	slices.SortFunc(seen, func(a, b sighting) int { return cmp.Compare(a.run.Order, b.run.Order) })
	return seen, nil
}

// dropThoseWithNotes drops the gaps that a note in the inbox may close: all of that kind, if the inbox is too long to read.
func (r *repairer) dropThoseWithNotes(ctx context.Context, gaps map[gap]remedy) error {
	pending, unread := map[string]bool{}, ledger.RecordsPerLoad
	err := r.ledger.Notes(ctx, func(n model.Note) bool {
		pending[n.Subject] = true
		unread--
		return unread > 0
	})
	maps.DeleteFunc(gaps, func(g gap, fix remedy) bool {
		return g.key == store.InboxKey && (unread == 0 || pending[fix.note.Subject])
	})
	return err
}

// closeGaps works in the order of the runs, so that triggers keep theirs.
func (r *repairer) closeGaps(ctx context.Context, seen []sighting, gaps map[gap]remedy) error {
	byRun := map[string][]remedy{}
	for g, fix := range gaps {
		if r.reported[string(record.States)] {
			g.key = string(record.States) // a job that has forgotten its runs leaves gaps of every kind
		}
		if err := r.found(ctx, g.key); err != nil {
			return err
		}
		byRun[g.run] = append(byRun[g.run], fix)
	}
	var notes []model.Note
	strays := map[string][]string{}
	for _, s := range seen {
		for _, fix := range byRun[s.run.ID] {
			switch {
			case fix.note != nil:
				notes = append(notes, *fix.note)
			case fix.stop != nil:
				var b store.Batch
				b.Expect(record.Tickets(fix.stop.Peer), fix.stop.Ticket, store.Claimed)
				b.Put(record.Stops(fix.stop.Peer), fix.stop.Ticket, fix.stop.Value)
				if _, err := r.ledger.Do(ctx, &b); err != nil {
					return err
				}
			default:
				strays[s.job.Name] = append(strays[s.job.Name], s.run.ID)
			}
		}
	}
	if err := r.recover(ctx, strays); err != nil {
		return err
	}
	return r.post(ctx, notes)
}
