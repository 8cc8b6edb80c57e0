package repair

import (
	"context"
	"slices"

	"github.com/x/jobkit/internal/ledger"
	"github.com/x/jobkit/internal/model"
	"github.com/x/jobkit/internal/record"
	"github.com/x/jobkit/internal/store"
)

// findGaps returns what the runs of one look seem to lack.
func (r *repairer) findGaps(ctx context.Context, seen []sighting) (map[gap]remedy, error) {
	gaps := map[gap]remedy{}
	var started []*model.Run
	tasks := 0
	for i, s := range seen {
		if run := s.run; s.job.Broken == nil {
			findGapInJob(s.job, run, gaps)
			if run.Listed && run.Started != 0 {
				started, tasks = append(started, run), tasks+run.Total+run.Steps
			}
		}
		// Large runs are read one at a time.
		if len(started) > 0 && (tasks >= ledger.RecordsPerLoad || i == len(seen)-1) {
			if err := r.findGapsInParts(ctx, started, gaps); err != nil {
				return nil, err
			}
			started, tasks = nil, 0
		}
	}
	return gaps, nil
}

// findGapInJob checks that a run's job knows of it, or is about to hear of it.
func findGapInJob(j *model.Job, run *model.Run, gaps map[gap]remedy) {
	_, inLine := j.PlaceOf(run)
	first := j.Lines[run.Line()].FirstShelved()
	unseen := run.Shelved && (first == 0 || first > run.Place.At)
	switch {
	case !run.Listed && run.State == model.Queued:
		gaps[gap{run: run.ID, key: store.InboxKey}] = remedy{note: &model.Note{Kind: model.NoteTriggered, Subject: run.ID}}
	case unseen && run.Line() == model.DelayedLine:
		gaps[gap{run: run.ID, key: store.InboxKey}] = remedy{note: &model.Note{Kind: model.NoteDelayed, Subject: j.Name, At: run.Place.At}}
	case unseen, run.Listed && !inLine && !slices.Contains(j.Unread, model.SuffixOf(run.ID)):
		gaps[gap{run: run.ID, key: string(record.States)}] = remedy{}
	}
}

func (r *repairer) findGapsInParts(ctx context.Context, heads []*model.Run, gaps map[gap]remedy) error {
	// These are copies, so that the tasks are not kept in memory.
	runs := make([]*model.Run, len(heads))
	for i, head := range heads {
		runs[i] = new(*head)
	}
	if err := r.ledger.LoadParts(ctx, runs); err != nil {
		return err
	}
	for i, run := range runs {
		var err error
		switch head := heads[i]; {
		case run == nil && head.Steps > 0:
			// A job that is loaded lets go of such a run, which is no fault of the job's record.
			if stray := (gap{run: head.ID, key: string(record.States)}); has(gaps, stray) {
				delete(gaps, stray)
				gaps[gap{run: head.ID, key: string(record.Steps(head.ID))}] = remedy{}
			}
			err = r.reportPart(ctx, head, string(record.Steps(head.ID)))
		case run == nil || (run.Total > 1 && !slices.ContainsFunc(run.Tasks, func(t *model.Task) bool { return t != nil })):
			err = r.reportPart(ctx, head, string(record.Tasks(head.ID)))
		case run.Flow != nil:
			err = r.findGapsInSteps(ctx, run, gaps)
		}
		if err != nil {
			return err
		}
	}
	return r.findGapsInTickets(ctx, slices.DeleteFunc(runs, func(run *model.Run) bool { return run == nil }), gaps)
}

// findGapsInSteps looks for a step that its pipeline waits for, and whose run has nothing more to say.
func (r *repairer) findGapsInSteps(ctx context.Context, pipeline *model.Run, gaps map[gap]remedy) error {
	var awaited []int
	var ids []string
	for i, step := range pipeline.Flow.Steps {
		if step.State == model.Running {
			awaited, ids = append(awaited, i), append(ids, step.Run)
		}
	}
	records, err := r.ledger.Get(ctx, record.Runs, ids)
	for n, value := range records {
		step := understood(record.DecodeRun(ids[n], value))
		if note, owed := pipeline.OwedNote(awaited[n], step); owed && value == "" {
			gaps[gap{pipeline.ID, string(record.Runs), ids[n]}] = remedy{note: &note}
		} else if owed && step != nil {
			gaps[gap{pipeline.ID, store.InboxKey, ids[n] + " " + decimal(int64(note.Step.Retries+note.Step.Holds)) + string(note.Kind)}] = remedy{note: &note}
		}
	}
	return err
}

// findGapsInTickets looks for tasks whose ticket, stop or places in limits are not stored.
func (r *repairer) findGapsInTickets(ctx context.Context, runs []*model.Run, gaps map[gap]remedy) error {
	tickets, err := r.ledger.RunTickets(ctx, runs)
	if err != nil {
		return err
	}
	// wanted lists the gaps that there are if the read at the same position finds nothing.
	var b store.Batch
	var wanted []func()
	now := r.ledger.Clock.Now().UnixMilli()
	for _, run := range runs {
		holder := "" // a ticket that holds places
		for index, t := range run.Ticketed {
			name := run.Ticket(index)
			ticket, stored := tickets[name]
			if len(t.Limits) > 0 {
				holder = name
			}
			switch {
			case !stored:
				lost := model.Report{Ticket: name, Started: now, Ended: now, Outcome: model.AttemptLost, Error: "its ticket was deleted from Redis"}
				gaps[gap{run.ID, string(record.Tickets(t.Peer)), name}] = remedy{note: &model.Note{Kind: model.NoteReports, Subject: t.Peer, Reports: []model.Report{lost}}}
			case t.Stopped && !ticket.Unclaimed && len(wanted) < pageSize:
				b.Get(record.Stops(t.Peer), name)
				wanted = append(wanted, func() {
					gaps[gap{run.ID, string(record.Stops(t.Peer)), name}] = remedy{stop: &model.TicketRef{Peer: t.Peer, Ticket: name, Value: "its run was canceled"}}
				})
			}
		}
		if holder != "" {
			b.Get(record.Places, model.JobOf(run.ID))
			wanted = append(wanted, func() { gaps[gap{run.ID, string(record.Places), holder}] = remedy{} })
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	reply, err := r.ledger.Do(ctx, &b)
	for i, found := range reply.Values {
		if found[0] == "" {
			wanted[i]()
		}
	}
	return err
}
