package leader

import (
	"context"
	"maps"

	"github.com/x/jobkit/internal/ledger"
	"github.com/x/jobkit/internal/model"
)

const (
	// callsPerLoad is enough for a job's records, its window, and the front of its lines. A job that needs
	// more goes on loading in later steps, and holds up no other job meanwhile.
	callsPerLoad = 3
	// firstStarts is how many waiting runs are read for a job that has not shown that it can start more.
	firstStarts = 16
	// maxReadAhead bounds the bytes of the runs that all jobs have read and not yet used.
	// A step can read more than it can write, so without it a backlog over many jobs would end up in memory.
	maxReadAhead = 8 << 20
)

// load reads what the jobs of a batch lack. It leaves in the batch those that can be advanced, and puts the others back in their queues.
func (t *term) load(ctx context.Context, b *batch) (err error) {
	loading := t.spareLoading[:0]
	for _, e := range b.entries {
		t.unpack(e)
		l := ledger.Loading{Name: e.name, Job: e.job, Demand: t.demand(e, b)}
		if e.job == nil {
			l.Blank = t.freeJob()
		}
		loading = append(loading, l)
	}
	t.spareLoading = loading
	defer clear(loading)
	for call, more := 0, true; more && call < callsPerLoad; call++ {
		if more, err = t.Ledger.LoadPage(ctx, t.fetch, loading); err != nil {
			return err
		}
	}
	for i, e := range b.entries {
		e.job = loading[i].Job
		if t.countReadAhead(e); e.job != nil && e.job != e.countedJob && e.job.Loaded() {
			t.loaded(e)
		}
	}
	if err := t.loadReferences(ctx, b.entries); err != nil {
		return err
	}
	var lacking []*entry
	all := b.entries
	b.entries = all[:0]
	for _, e := range all {
		if t.ready(e) {
			b.entries = append(b.entries, e)
		} else {
			lacking = append(lacking, e)
			t.roster.roomChanged = t.roster.roomChanged || e.takenFrom.has(noRoom)
		}
	}
	t.queues.putBack(lacking, (*queues).push)
	return nil
}

// ready reports whether the rules can work on a job without anything being read.
func (t *term) ready(e *entry) bool {
	return e.job != nil && e.job == e.countedJob && e.referencesAsOf == t.references.generation
}

// demand says what to read for a job beyond its window: the runs that its requests name, and as many waiting runs as it could start.
func (t *term) demand(e *entry, b *batch) model.Demand {
	// A job may be limited by its route, its tags or its share of the workers. Doubling what it last started finds that limit.
	starts := min(b.soonFree, max(2*e.started, len(e.results.inputs), firstStarts))
	d := model.Demand{Starts: starts, Horizon: b.now.UnixMilli() + 1, Shelve: t.app.Upgraded, Sparing: t.readAhead > maxReadAhead}
	for _, input := range e.requests.inputs[:min(len(e.requests.inputs), model.RunsPerChange)] {
		d.Suffixes = append(d.Suffixes, input.NeedsRun())
	}
	return d
}

// countReadAhead replaces the job's part of the leader's total.
func (t *term) countReadAhead(e *entry) {
	t.readAhead -= e.readAhead
	if e.readAhead = 0; e.job != nil {
		e.readAhead = e.job.ReadAhead()
	}
	t.readAhead += e.readAhead
}

// loaded takes in a job whose window has just been read.
func (t *term) loaded(e *entry) {
	j := e.job
	if (!e.places.Empty() || !j.Places.Empty()) && !maps.Equal(maps.Collect(e.places.All), maps.Collect(j.Places.All)) {
		j.RewritePlaces()
	}
	t.recount(e, holdingsOf(j))
	e.countedJob, e.referencesAsOf = j, neverLoaded
	for id := range j.Tickets.All {
		if p := t.roster.byID[id]; p == nil || p.inDoubt() {
			t.suspect(id)
		}
	}
}
