package model_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/x/jobkit/internal/model"
	"github.com/x/jobkit/internal/record"
	"github.com/x/jobkit/internal/store"
	"github.com/x/jobkit/internal/store/memory"
)

// Times in the stories are Unix milliseconds, as they are in the rules.
const (
	second = int64(1000)
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour
)

// start is when every story begins: midnight UTC on Monday, 4 January 2027.
var start = time.Date(2027, time.January, 4, 0, 0, 0, 0, time.UTC).UnixMilli()

// world plays the leader, the workers and the operators of one app, in one goroutine and with a clock that a story moves.
// It stores what the rules decide in the real format, and loads jobs from that, so a story also shows that nothing is lost on the way.
//
// The leader advances a job only when it has input, when the time that it asked for has come, or when what it waits for
// may have changed. So a rule that forgets to ask leaves its story stuck.
type world struct {
	*testing.T
	now, order int64
	store      store.Store
	settings   model.Settings
	app        model.App
	fleet      fleet
	// forgetful makes the leader load every job anew for every write, as if each had a new leader.
	forgetful bool
	// overdraft is the largest piece of work that the story has, by which a write may exceed its budget.
	overdraft int

	jobs   map[string]*model.Job
	needs  map[string]model.Need
	inputs map[string]*model.Inputs
	// stirred says that something has happened that a job with an obstacle may be waiting for.
	stirred bool

	// tickets holds the open tickets, oldest first, and started every ticket that was ever offered.
	tickets, started []ticket
	events           []model.Event
	logged           []model.LogEntry
	writes           int
}

// ticket is an offer, with the limits that it took places in.
type ticket struct {
	model.Offer
	run    string
	index  int
	limits []string
}

func newWorld(t *testing.T) *world {
	w := &world{
		T: t, now: start, overdraft: 8, app: model.App{MayUpgrade: true},
		settings: model.Settings{
			Plans: model.NewPlans(), MisfireAfter: time.Minute,
			Retention: model.Retention{Runs: 100, Age: 7 * 24 * time.Hour, LogBytes: 1 << 20, Bytes: 1 << 30},
		},
		jobs: map[string]*model.Job{}, needs: map[string]model.Need{}, inputs: map[string]*model.Inputs{},
	}
	w.fleet = fleet{w: w, declared: map[string]model.Declaration{}, limits: map[string]int{}}
	w.store = memory.New(func(context.Context) (string, error) { return "", nil }, func() time.Time { return time.UnixMilli(w.now) })
	w.join("a", 100)
	return w
}

// story tells a story four times: in both stored formats, to a leader that keeps jobs in memory and to one that does not.
func story(t *testing.T, tell func(w *world)) {
	t.Helper()
	for format := 1; format <= 2; format++ {
		for _, forgetful := range []bool{false, true} {
			t.Run(fmt.Sprintf("format %d, forgetful %t", format, forgetful), func(t *testing.T) {
				w := newWorld(t)
				w.app.Upgraded, w.forgetful = format == 2, forgetful
				tell(w)
				w.checkBooks()
			})
		}
	}
}

// once tells a story that is long, or is about the formats, one time. It begins in format 1.
func once(t *testing.T, tell func(w *world)) {
	t.Helper()
	w := newWorld(t)
	tell(w)
	w.checkBooks()
}

func (w *world) change() *model.Change {
	w.writes++
	return &model.Change{
		Settings: &w.settings, App: w.app, Now: w.now, Revision: fmt.Sprintf("%08d", w.writes),
		NextOrder: func() int64 {
			w.order = max(w.order+1, w.now*1000)
			return w.order
		},
	}
}

// commit stores a change that must not conflict.
func (w *world) commit(c *model.Change) {
	w.Helper()
	reply := w.try(c)
	require.Equal(w, store.Applied, reply.Status, "conflicts: %v", reply.Conflicts)
}

// try stores a change if its conditions hold, and then does what the leader and the workers would do about it.
func (w *world) try(c *model.Change) store.Reply {
	w.Helper()
	var b store.Batch
	record.Write(&b, c, record.EachRevision)
	w.checkBudget(c, &b)
	reply := w.do(&b)
	if reply.Status != store.Applied {
		return reply
	}
	w.app.Upgraded = w.app.Upgraded || c.UpgradeFor != ""
	w.app.OpenRuns += c.Totals.Open
	w.events, w.logged = append(w.events, c.Events...), append(w.logged, c.Logged...)
	closed := map[string]bool{}
	for _, ref := range c.ClosedTickets {
		closed[ref.Peer+ref.Ticket] = true
	}
	w.tickets = slices.DeleteFunc(w.tickets, func(t ticket) bool { return closed[t.Peer+t.Ticket] })
	for _, offer := range c.Offers {
		t := ticket{Offer: offer}
		t.run, t.index = model.SplitTicket(offer.Ticket)
		t.limits = w.jobs[model.JobOf(t.run)].Uses()
		w.tickets, w.started = append(w.tickets, t), append(w.started, t)
	}
	for i := range c.Notes {
		w.hear(record.DecodeNote(record.EncodeNote(&c.Notes[i])))
	}
	for _, write := range c.Jobs {
		if write.DefinitionChanged {
			w.fleet.generation++
		}
	}
	w.stirred = w.stirred || len(closed) > 0 || c.UpgradeFor != "" || slices.ContainsFunc(c.Jobs, func(j model.JobWrite) bool { return j.DefinitionChanged })
	return reply
}

func (w *world) do(b *store.Batch) store.Reply {
	reply, err := w.store.Do(w.Context(), b)
	require.NoError(w, err)
	return reply
}

// read returns the values of one read.
func (w *world) read(ask func(b *store.Batch) int) []string {
	var b store.Batch
	at := ask(&b)
	return w.do(&b).Values[at]
}

func (w *world) get(table store.Table, field string) string {
	return w.read(func(b *store.Batch) int { return b.Get(table, field) })[0]
}

func (w *world) all(table store.Table) map[string]string {
	return record.Texts(w.read(func(b *store.Batch) int { return b.All(table) }))
}

func (w *world) first(index store.Index, n int) []string {
	return w.read(func(b *store.Batch) int { return b.Range(index, "", "", n) })
}

// put overwrites a record behind the leader's back, or deletes it for "", and has the leader load everything again.
func (w *world) put(table store.Table, field, value string) {
	var b store.Batch
	if value == "" {
		b.Delete(table, field)
	} else {
		b.Put(table, field, value)
	}
	w.do(&b)
	clear(w.jobs)
}

// inputsOf has the leader look at a job in its next write, and returns what has come for it.
func (w *world) inputsOf(job string) *model.Inputs {
	if w.inputs[job] == nil {
		w.inputs[job] = new(model.Inputs)
	}
	return w.inputs[job]
}

// hear gives the leader a note.
func (w *world) hear(n model.Note) {
	in, input := w.inputsOf(n.Job()), model.Input{Note: &n}
	switch j := w.jobs[n.Job()]; {
	case n.Kind == model.NoteChanged:
		delete(w.jobs, n.Job())
	case input.NeedsRun() != "":
		in.Requests = append(in.Requests, input)
	default:
		if in.Results = append(in.Results, input); n.Kind == model.NoteDelayed && j != nil {
			j.DelayedLineIsStale()
		}
	}
}

// job reads a job's own records.
func (w *world) job(name string) *model.Job {
	return record.DecodeJob(name, w.get(record.Definitions, name), w.get(record.States, name), w.settings.Plans)
}

// fill reads what a job lacks for a demand, a page at a time.
func (w *world) fill(j *model.Job, d model.Demand) {
	const page = 500
	for pages := 0; ; pages++ {
		gaps := j.Gaps(d, page)
		if gaps.None() {
			return
		}
		require.Less(w, pages, 100, "job %s never has all that it asks for: %+v", j.Name, gaps)
		for kind, n := range gaps.Slots {
			if n > 0 {
				members := w.first(record.Line(j.Name, model.LineKind(kind)), n)
				j.SlotsLoaded(model.LineKind(kind), record.DecodeSlots(members), len(members) == n)
			}
		}
		for _, suffix := range gaps.Runs {
			id := model.RunID(j.Name, suffix)
			j.RunLoaded(suffix, record.DecodeRun(id, w.get(record.Runs, id)))
		}
		for _, r := range gaps.Partial {
			if w.readParts(r, false) != nil {
				j.RunUnreadable(r)
			}
		}
	}
}

func (w *world) readParts(r *model.Run, keep bool) (err error) {
	if r.Steps > 0 {
		r.Flow, err = record.DecodeFlow(w.read(func(b *store.Batch) int { return b.All(record.Steps(r.ID)) }), w.settings.Plans)
		return err
	}
	var fields []string
	for from, to := r.TasksToRead(); from < to; from++ {
		fields = append(fields, record.Position(from))
	}
	return record.LoadTasks(r, w.read(func(b *store.Batch) int { return b.Get(record.Tasks(r.ID), fields...) }), keep)
}

// dueJobs returns the jobs that the leader has a reason to advance now.
func (w *world) dueJobs() []string {
	names := slices.Collect(maps.Keys(w.inputs))
	stirred := w.stirred || len(names) > 0
	for name, need := range w.needs {
		if (need.Wake != 0 && need.Wake <= w.now) || (stirred && need.Obstacle.Kind() >= model.NoPeer) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// decide has the leader settle and advance the jobs that are due, and returns the change without storing it, or nil.
func (w *world) decide() *model.Change {
	const ticksPerTurn = 1000
	names := w.dueJobs()
	if w.stirred = false; len(names) == 0 {
		return nil
	}
	if w.forgetful {
		clear(w.jobs)
	}
	c := &model.LeaderChange{Change: w.change(), Fleet: w.fleet.draft(), Horizon: w.now + 5*second}
	turns := make([]model.Turn, len(names))
	var used []string
	for i, name := range names {
		if w.jobs[name] == nil {
			w.jobs[name] = w.job(name)
		}
		in, demand := w.inputsOf(name), model.Demand{Starts: 100, Horizon: c.Horizon, Shelve: w.app.Upgraded}
		for _, request := range in.Requests[:min(len(in.Requests), model.RunsPerChange)] {
			demand.Suffixes = append(demand.Suffixes, request.NeedsRun())
		}
		w.fill(w.jobs[name], demand)
		turn := c.Settle(w.jobs[name], *in, len(names)-1-i)
		for _, request := range in.Requests[:turn.Requests] {
			used = append(used, request.Note.Subject)
		}
		in.Results, in.Requests, in.Audits = in.Results[turn.Results:], in.Requests[turn.Requests:], in.Audits[turn.Audits:]
		turns[i] = turn
	}
	for i, name := range names {
		if turns[i].MustWait() {
			continue // its entry in inputs has it looked at again
		}
		w.needs[name] = turns[i].Advance(ticksPerTurn, len(names)-1-i)
		if in := w.inputs[name]; len(in.Results)+len(in.Requests)+len(in.Audits) == 0 {
			delete(w.inputs, name)
		}
	}
	for _, r := range c.Runs {
		used = append(used, r.ID)
	}
	w.checkForgotten(used)
	return c.Change
}

// step makes one write as the leader, and reports false if there was nothing to do.
func (w *world) step() bool {
	w.Helper()
	c := w.decide()
	if c == nil {
		return false
	}
	w.commit(c)
	for name, j := range w.jobs {
		need := w.needs[name]
		if need.Wake != 0 && (j.Wake == 0 || j.Wake > need.Wake) {
			require.Failf(w, "a new leader would be late", "job %s needs a leader at %d and is filed under %d", name, need.Wake, j.Wake)
		}
		if !need.Resident {
			delete(w.jobs, name)
		} else {
			w.repack(j)
		}
	}
	return true
}

// lead has the leader do all that there is to do now.
func (w *world) lead() {
	w.Helper()
	for steps := 0; w.step(); steps++ {
		if steps == 500 {
			require.Failf(w, "the leader never comes to rest", "jobs %v, needs %+v", w.dueJobs(), w.needs)
		}
	}
}

// pass lets time go by with the leader at work. No handler returns meanwhile.
func (w *world) pass(d int64) {
	w.Helper()
	w.passWith(d, w.lead)
}

// passWith lets time go by, and calls work at the start and whenever a job has asked to be woken.
func (w *world) passWith(d int64, work func()) {
	w.Helper()
	for until := w.now + d; ; {
		if work(); w.now == until {
			return
		}
		next := until
		for _, need := range w.needs {
			if need.Wake != 0 {
				next = min(next, need.Wake)
			}
		}
		w.now = max(next, w.now)
	}
}

// outage lets time go by with no leader. The next one knows only what is stored, and finds its jobs in the index of due jobs.
func (w *world) outage(d int64) {
	w.Helper()
	w.now += d
	clear(w.jobs)
	clear(w.needs)
	for _, member := range w.first(record.Due, 1<<20) {
		name := record.DueJob(member)
		w.needs[name] = model.Need{Wake: w.job(name).Wake}
	}
	w.lead()
}
