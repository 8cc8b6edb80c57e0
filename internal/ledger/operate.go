package ledger

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/x/jobkit/internal/hint"
	"github.com/x/jobkit/internal/store"
)

const (
	editTries = 60
	// holdAfter is how many conflicts an operator bears before asking the leader to stand back.
	holdAfter = 2
)

// edit loads a job, changes it and saves it, again and again until nobody wrote in between.
func (l *Ledger) edit(ctx context.Context, name string, change func(*Job, *Change) error) error {
	for try := range editTries {
		jobs, err := l.Load(ctx, []string{name})
		if err != nil {
			return err
		}
		j, c := jobs[0], l.NewChange()
		if err := change(j, c); err != nil || (c.Empty() && !j.dirty && !j.definitionDirty) {
			return err
		}
		j.Save(c)
		c.Batch.Post(Note{Kind: NoteChanged, Subject: name}.encode())
		c.Batch.Put(store.Meta, editedField, c.version)
		c.Batch.Receipt = rand.Text()
		reply, err := l.Do(ctx, c.Seal())
		if err != nil {
			return err
		}
		if reply.Status == store.Applied {
			for _, event := range c.Events {
				l.Emit(event)
			}
			return nil
		}
		if try+1 >= holdAfter {
			if err := l.Tell(ctx, Note{Kind: NoteHold, Subject: name}); err != nil {
				return err
			}
		}
		if !hint.Sleep(ctx, time.Duration(try)*2*time.Millisecond, nil) {
			return ctx.Err()
		}
	}
	return fmt.Errorf("job %q changed %d times while it was being written: try again", name, editTries)
}

// editExisting is edit for a job that must be there and readable.
func (l *Ledger) editExisting(ctx context.Context, name string, change func(*Job, *Change) error) error {
	return l.edit(ctx, name, func(j *Job, c *Change) error {
		switch {
		case j.Broken != nil:
			return fmt.Errorf("job %q: %w", name, j.Broken)
		case !j.Exists:
			return l.NoSuchJob(ctx, name)
		}
		return change(j, c)
	})
}

// NoSuchJob returns the error for an unknown job. It names a job that differs only in letter case, if it finds one.
func (l *Ledger) NoSuchJob(ctx context.Context, name string) error {
	const searched = 2000
	values, err := l.read(ctx, func(b *store.Batch) { b.Range(nameIndex, "", "", searched) })
	if err == nil {
		for _, known := range values[0] {
			if known != name && strings.EqualFold(known, name) {
				return fmt.Errorf("job %q: %w; letter case matters, and there is a job %q", name, ErrNotFound, known)
			}
		}
	}
	return fmt.Errorf("job %q: %w", name, ErrNotFound)
}

// Tell posts a note to the leader.
func (l *Ledger) Tell(ctx context.Context, n Note) error {
	_, err := l.read(ctx, func(b *store.Batch) { b.Post(n.encode()) })
	return err
}

// Introduce stores a job that this process declares, unless it is known. It is dormant until a live peer declares it.
func (l *Ledger) Introduce(ctx context.Context, name, spec string) error {
	return l.edit(ctx, name, func(j *Job, c *Change) error {
		if !j.Exists && j.Broken == nil {
			j.redefine(c, Definition{Declared: spec, Dormant: true}, c.now)
			j.idle = c.now
		}
		return nil
	})
}

// SetPaused pauses or resumes a job's ticks.
func (l *Ledger) SetPaused(ctx context.Context, name string, paused bool) error {
	return l.editExisting(ctx, name, func(j *Job, c *Change) error {
		if j.Paused == paused {
			return nil
		}
		if at := j.Plan.When.At; !paused && at <= c.now {
			j.last = max(j.last, at) // time spent paused is not missed
		}
		definition := j.Definition
		definition.Paused = paused
		j.redefine(c, definition, c.now)
		return nil
	})
}

// Define makes a job at run time, or replaces one that was made so.
func (l *Ledger) Define(ctx context.Context, name, handler, spec string) error {
	return l.edit(ctx, name, func(j *Job, c *Change) error {
		switch {
		case j.Broken != nil:
			return fmt.Errorf("job %q: %w", name, j.Broken)
		case j.Exists && j.Handler == "" && !j.Dormant:
			return DeclaredInCode(name)
		}
		definition := j.Definition
		definition.Handler, definition.Declared, definition.Dormant = handler, spec, false
		return l.setOptions(ctx, j, c, definition, "")
	})
}

// DeclaredInCode is the error for defining a job over one from code.
func DeclaredInCode(name string) error {
	return Invalid(fmt.Errorf("job %q is declared in code: use Override to change it, or choose another name", name))
}

// Override replaces a job's override. An empty spec clears it.
func (l *Ledger) Override(ctx context.Context, name, spec string) error {
	return l.editExisting(ctx, name, func(j *Job, c *Change) error {
		definition := j.Definition
		definition.Override = spec
		return l.setOptions(ctx, j, c, definition, spec)
	})
}

// setOptions checks a definition, with the override that is being set if any, and applies it.
func (l *Ledger) setOptions(ctx context.Context, j *Job, c *Change, definition Definition, override string) error {
	var err error
	if override != "" || definition.Declared != j.Declared {
		_, err = l.Plans.Check(definition.Declared, override, time.UnixMilli(c.now))
	}
	if err == nil {
		// Clearing an override can close a cycle too.
		err = l.checkChildren(ctx, j.Name, l.Plans.Of(definition.Declared, definition.Override).Then)
	}
	if err != nil {
		return fmt.Errorf("job %q: %w", j.Name, err)
	}
	j.redefine(c, definition, c.now)
	return nil
}

func (l *Ledger) checkChildren(ctx context.Context, name string, children []string) error {
	return FindCycle(name, func(job string) ([]string, error) {
		if job == name {
			return children, nil
		}
		jobs, err := l.Describe(ctx, []string{job})
		if err != nil {
			return nil, err
		}
		return jobs[0].Plan.Then, nil
	})
}

// Remove deletes a job and cancels its open runs.
func (l *Ledger) Remove(ctx context.Context, name string) error {
	return l.edit(ctx, name, func(j *Job, c *Change) error {
		switch {
		case j.Broken != nil:
			c.Batch.Remove(troubleIndex, name)
			j.last = max(j.last, c.now) // its cursor may be lost, and no tick may fire twice
			if err := l.findOpenRuns(ctx, j); err != nil {
				return err
			}
		case !j.Exists:
			return l.NoSuchJob(ctx, name)
		case j.Handler == "" && !j.Dormant:
			return Invalid(fmt.Errorf("job %q is declared in code, so it would come back: Pause it, or deploy without it", name))
		case j.Dormant:
			j.abandonSchedule(c)
		default:
			j.settleSchedule(c)
		}
		j.forget(c, "the job was removed")
		return nil
	})
}

// findOpenRuns searches the history of a Broken job, whose own list of open runs may be lost.
func (l *Ledger) findOpenRuns(ctx context.Context, j *Job) error {
	for members, err := range l.members(ctx, Filter{Job: j.Name}) {
		if err != nil {
			return err
		}
		runs, err := l.LoadRuns(ctx, memberIDs(j.Name, members))
		if err != nil {
			return err
		}
		for _, r := range runs {
			if r != nil && (r.listed || !r.State.Final()) && j.findRun(r.ID) == nil {
				j.addLoaded(r)
			}
		}
	}
	return nil
}

// editRun is edit for one run, open or not.
func (l *Ledger) editRun(ctx context.Context, id string, change func(*Job, *Run, *Change) error) error {
	if JobOf(id) == "" || len(JobOf(id)) > MaxNameBytes {
		return noSuchRun(id)
	}
	return l.edit(ctx, JobOf(id), func(j *Job, c *Change) error {
		if j.Broken != nil {
			return fmt.Errorf("job %q: %w", j.Name, j.Broken)
		}
		r := j.findRun(id)
		if r == nil {
			runs, err := l.LoadRuns(ctx, []string{id})
			if err != nil {
				return err
			}
			if r = runs[0]; r == nil {
				return noSuchRun(id)
			}
			r.listed = false
			// Trimming does not change the job's version.
			c.Batch.Expect(runTable, id, string(rune(r.State)))
		}
		return change(j, r, c)
	})
}

// Cancel ends a run that has not ended. With force it also takes its tickets from their peers.
func (l *Ledger) Cancel(ctx context.Context, id string, force bool) error {
	tries := 0
	return l.editRun(ctx, id, func(j *Job, r *Run, c *Change) error {
		if r.State.Final() && r.held == 0 {
			return nil
		}
		j.list(r)
		if tries++; force {
			if err := l.seize(ctx, j, r, c, tries <= exactSeizures); err != nil {
				return err
			}
		}
		j.cancel(c, r, "canceled by an operator")
		return nil
	})
}

// exactSeizures is how often a forced cancel gives way to a new checkpoint. A handler that makes them without end must not defeat it.
const exactSeizures = 5

// seize takes a run's tickets from their peers, and keeps what their handlers have reported.
func (l *Ledger) seize(ctx context.Context, j *Job, r *Run, c *Change, exact bool) error {
	for peer := range maps.Collect(j.Held.All) {
		byJob, err := l.unsettled(ctx, peer)
		if err != nil {
			return err
		}
		for _, report := range byJob[j.Name] {
			if id, _ := SplitTicket(report.Ticket); id == r.ID && report.Ended != 0 {
				j.Settle(c, peer, &report)
			}
		}
	}
	values, err := l.readTickets(ctx, []*Run{r})
	if err != nil {
		return err
	}
	for shard := range r.Tasks {
		t := &r.Tasks[shard]
		if t.Peer == "" {
			continue
		}
		name := ticketName(r.ID, shard, t.serial)
		// A claim that went unnoticed would leave its attempt unrecorded, and a Retry would start that again.
		if _, claimed := readTicket(name, values[name]); exact || !claimed {
			c.Batch.Expect(ticketTable(t.Peer), name, values[name])
		}
		if t.State == Running {
			r.setTaskState(shard, Canceled)
		}
		r.logged = true // it may log until the ticket is gone
		j.revoke(c, r, shard, values[name], AttemptCanceled, "canceled by force")
	}
	return nil
}

// Retry queues the shards of an ended run that did not succeed.
func (l *Ledger) Retry(ctx context.Context, id string) error {
	return l.editRun(ctx, id, func(j *Job, r *Run, c *Change) error {
		refuse := func(why string) error { return Invalid(fmt.Errorf("run %q cannot be retried: %s", id, why)) }
		switch {
		case !j.Exists:
			return l.NoSuchJob(ctx, j.Name)
		case !r.State.Final():
			return refuse("it has not ended")
		case r.State == Succeeded:
			return refuse("it succeeded; use Trigger to run the job again")
		case r.State == Missed:
			return refuse("it only counts missed ticks; use Trigger with WithTime to run one")
		case len(j.runs) >= maxOpenRuns:
			return refuse(fmt.Sprintf("the job has %d open runs, which is the limit", maxOpenRuns))
		}
		for shard := range r.Tasks {
			if t := &r.Tasks[shard]; t.State != Succeeded && (t.State != Queued || t.starts > 0) {
				r.setTaskState(shard, Queued)
				t.failures, t.losses, t.NotBefore = 0, 0, 0
			}
		}
		if r.Total == 0 && !r.ownParams {
			r.Params = j.Plan.Params
		}
		r.State, r.Ended, r.Reason, r.admitted, r.dirty, j.dirty = Queued, 0, "waiting for the leader to start it again", r.Scheduled <= c.now, true, true
		r.retried = true
		r.explainDelay(c)
		c.opened++
		j.list(r)
		return nil
	})
}
