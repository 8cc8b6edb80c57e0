package ledger

import (
	"cmp"
	"context"
	"slices"

	"github.com/x/jobkit/internal/model"
	"github.com/x/jobkit/internal/record"
	"github.com/x/jobkit/internal/store"
)

// RecordsPerLoad bounds the records that one call of LoadPage reads.
const RecordsPerLoad = 2000

// Loading is one job on its way into memory.
type Loading struct {
	Name string
	// Job is nil until its own records are read, and again if it changes while the rest is being read.
	Job    *model.Job
	Demand model.Demand
	// Blank, if set, is memory for the Job.
	Blank *model.Job
}

// page is one call of LoadPage.
type page struct {
	store.Batch
	plans *model.Plans
	// records is what is left of the call's budget.
	records int
	// take holds the functions that hand the reply's values to the jobs.
	take []func(values [][]string)
}

// LoadPage makes one call for what the jobs lack, within a budget that they share equally, and reports whether they lacked anything.
// A job may need many pages, and meanwhile the others can be advanced.
func (l *Ledger) LoadPage(ctx context.Context, do func(context.Context, *store.Batch) (store.Reply, error), jobs []Loading) (bool, error) {
	const smallestShare = 4
	var undescribed []*Loading
	var lacking []lack
	for i := range jobs {
		if loading := &jobs[i]; loading.Job == nil {
			undescribed = append(undescribed, loading)
		} else if gaps := loading.Job.Gaps(loading.Demand, RecordsPerLoad); !gaps.None() {
			lacking = append(lacking, lack{loading, gaps})
		}
	}
	if len(undescribed)+len(lacking) == 0 {
		return false, nil
	}
	p := &page{plans: l.Plans, records: RecordsPerLoad}
	p.describe(undescribed[:min(len(undescribed), RecordsPerLoad/4)])
	// The jobs that lack least go first, so that a backlog delays no job that has none.
	slices.SortStableFunc(lacking, func(a, b lack) int { return cmp.Compare(a.size(), b.size()) })
	var runs []wantedRun
	for i, lack := range lacking {
		if p.records <= 0 {
			break
		}
		// A failover can undo a write that one call saw, so every later call checks that the job is still the same.
		p.Expect(record.States, lack.Name, lack.Job.Revision)
		runs = p.fill(lack, max(p.records/(len(lacking)-i), smallestShare), PageBytes/len(lacking), runs)
	}
	p.readRuns(runs)

	reply, err := do(ctx, &p.Batch)
	if err != nil {
		return false, err
	}
	for _, conflict := range reply.Conflicts {
		if i := slices.IndexFunc(lacking, func(l lack) bool { return l.Name == conflict.Field }); i >= 0 {
			lacking[i].Job = nil
		}
	}
	if reply.Status == store.Applied {
		for _, take := range p.take {
			take(reply.Values)
		}
	}
	return true, nil
}

type lack struct {
	*Loading
	model.Gaps
}

func (l lack) size() int { return len(l.Runs) + len(l.Partial) + l.Slots[0] + l.Slots[1] }

type wantedRun struct {
	job        *model.Job
	id, suffix string
}

func (p *page) describe(jobs []*Loading) {
	if len(jobs) == 0 {
		return
	}
	names := make([]string, len(jobs))
	for i, loading := range jobs {
		names[i] = loading.Name
	}
	p.records -= 2 * len(jobs)
	definitions, states := p.GetUpTo(record.Definitions, PageBytes, names...), p.GetUpTo(record.States, PageBytes, names...)
	p.take = append(p.take, func(values [][]string) {
		for i := range min(len(values[definitions]), len(values[states])) {
			blank := jobs[i].Blank
			if jobs[i].Blank = nil; blank == nil {
				blank = new(model.Job)
			}
			jobs[i].Job = record.DecodeJobInto(blank, names[i], values[definitions][i], values[states][i], p.plans)
		}
	})
}

// fill adds the reads for one job's share of records and bytes. The runs of all jobs are read in one step, so it only lists them.
func (p *page) fill(l lack, share, bytes int, runs []wantedRun) []wantedRun {
	j := l.Job
	spend := func(records int) { share, p.records = share-records, p.records-records }
	for kind, n := range l.Slots {
		if n = min(n, max(share, 1)); n > 0 {
			at := p.Range(record.Line(j.Name, model.LineKind(kind)), "", "", n)
			p.take = append(p.take, func(values [][]string) {
				j.SlotsLoaded(model.LineKind(kind), record.DecodeSlots(values[at]), len(values[at]) == n)
			})
			spend(n / 4) // a slot is far smaller than a record
		}
	}
	for _, suffix := range l.Runs[:min(len(l.Runs), max(share, 1))] {
		runs = append(runs, wantedRun{j, model.RunID(j.Name, suffix), suffix})
		spend(1)
	}
	partial := l.Partial[:min(len(l.Partial), max(share, 0))]
	for _, r := range partial {
		if share > 0 {
			spend(p.readParts(r, share, bytes/len(partial), false, func() { j.RunUnreadable(r) }))
		}
	}
	return runs
}

func (p *page) readRuns(runs []wantedRun) {
	if len(runs) == 0 {
		return
	}
	ids := make([]string, len(runs))
	for i, r := range runs {
		ids[i] = r.id
	}
	at := p.GetUpTo(record.Runs, PageBytes, ids...)
	p.take = append(p.take, func(values [][]string) {
		for i, value := range values[at] {
			runs[i].job.RunLoaded(runs[i].suffix, record.DecodeRun(ids[i], value))
		}
	})
}

// readParts adds the read of a run's steps, or of its next tasks, and returns how many records that counts as.
func (p *page) readParts(r *model.Run, records, bytes int, keep bool, unreadable func()) int {
	if r.Steps > 0 && r.Flow == nil {
		const graphRecords = 64
		at := p.All(record.Steps(r.ID))
		p.take = append(p.take, func(values [][]string) {
			var err error
			if r.Flow, err = record.DecodeFlow(values[at], p.plans); err != nil {
				unreadable()
			}
		})
		return r.Steps + graphRecords
	}
	from, to := r.TasksToRead()
	fields := make([]string, min(to-from, records))
	for i := range fields {
		fields[i] = record.Position(from + i)
	}
	at := p.GetUpTo(record.Tasks(r.ID), max(bytes, 1), fields...)
	p.take = append(p.take, func(values [][]string) {
		if record.LoadTasks(r, values[at], keep) != nil {
			unreadable()
		}
	})
	return len(fields)
}

// load reads one job with all that a demand asks for, in as many calls as that takes.
func (l *Ledger) load(ctx context.Context, name string, demand model.Demand) (*model.Job, error) {
	const tries = 3
	loading, described := []Loading{{Name: name, Demand: demand}}, 0
	for {
		fresh := loading[0].Job == nil
		if more, err := l.LoadPage(ctx, l.Do, loading); err != nil || !more {
			return loading[0].Job, err
		}
		if !fresh {
			continue
		}
		if described++; described >= tries {
			return nil, errBusy
		}
		if demand.Ending > 0 && l.Upgraded() {
			loading[0].Job.SuspectDelayed()
		}
	}
}

// Describe reads jobs without their runs. A name that is unknown gives a Job that does not exist.
func (l *Ledger) Describe(ctx context.Context, names []string) ([]*model.Job, error) {
	jobs := make([]*model.Job, 0, len(names))
	for len(jobs) < len(names) {
		rest := names[len(jobs):min(len(jobs)+PageSize, len(names))]
		values, err := l.Read(ctx, func(b *store.Batch) {
			b.GetUpTo(record.Definitions, PageBytes, rest...)
			b.GetUpTo(record.States, PageBytes, rest...)
		})
		if err != nil {
			return nil, err
		}
		for i := range min(len(values[0]), len(values[1])) {
			jobs = append(jobs, record.DecodeJob(rest[i], values[0][i], values[1][i], l.Plans))
		}
	}
	return jobs, nil
}

// LoadHeads reads runs without the tasks of those that have several. It gives nil for one that is absent or unreadable.
func (l *Ledger) LoadHeads(ctx context.Context, ids []string) ([]*model.Run, error) {
	records, err := l.Get(ctx, record.Runs, ids)
	runs := make([]*model.Run, len(records))
	for i, value := range records {
		runs[i] = record.DecodeRun(ids[i], value)
	}
	return runs, err
}

// DescribeWithHeads reads a job and the first of some runs, as many as fit in one call. All that it returns is as of one moment.
func (l *Ledger) DescribeWithHeads(ctx context.Context, name string, ids []string) (*model.Job, []*model.Run, error) {
	values, err := l.Read(ctx, func(b *store.Batch) {
		b.GetUpTo(record.Definitions, PageBytes, name)
		b.GetUpTo(record.States, PageBytes, name)
		b.GetUpTo(record.Runs, PageBytes, ids[:min(len(ids), PageSize)]...)
	})
	if err != nil {
		return nil, nil, err
	}
	runs := make([]*model.Run, len(values[2]))
	for i, value := range values[2] {
		runs[i] = record.DecodeRun(ids[i], value)
	}
	return record.DecodeJob(name, values[0][0], values[1][0], l.Plans), runs, nil
}

// LoadParts reads all the tasks and steps of runs, for showing them. It sets those runs to nil whose parts are unreadable.
func (l *Ledger) LoadParts(ctx context.Context, runs []*model.Run) error {
	const runsPerPage = 16
	for {
		p := &page{plans: l.Plans, records: RecordsPerLoad}
		for i, r := range runs {
			if r != nil && !r.Loaded() && p.records > 0 {
				p.records -= max(p.readParts(r, p.records, PageBytes/4, true, func() { runs[i] = nil }), RecordsPerLoad/runsPerPage)
			}
		}
		if len(p.take) == 0 {
			return nil
		}
		reply, err := l.Do(ctx, &p.Batch)
		if err != nil {
			return err
		}
		for _, take := range p.take {
			take(reply.Values)
		}
	}
}

// RunTickets reads the tickets that runs hold, by name.
func (l *Ledger) RunTickets(ctx context.Context, runs []*model.Run) (map[string]model.Ticket, error) {
	byPeer := map[string][]string{}
	for _, r := range runs {
		for index, t := range r.Ticketed {
			byPeer[t.Peer] = append(byPeer[t.Peer], r.Ticket(index))
		}
	}
	tickets := map[string]model.Ticket{}
	for peer, names := range byPeer {
		if err := l.readTickets(ctx, peer, names, tickets); err != nil {
			return nil, err
		}
	}
	return tickets, nil
}

// PeerTickets reads all of a peer's tickets, by name.
func (l *Ledger) PeerTickets(ctx context.Context, peer string) (map[string]model.Ticket, error) {
	values, err := l.Read(ctx, func(b *store.Batch) { b.Fields(record.Tickets(peer)) })
	if err != nil {
		return nil, err
	}
	tickets := make(map[string]model.Ticket, len(values[0]))
	return tickets, l.readTickets(ctx, peer, values[0], tickets)
}

func (l *Ledger) readTickets(ctx context.Context, peer string, names []string, into map[string]model.Ticket) error {
	values, err := l.Get(ctx, record.Tickets(peer), names)
	for i, value := range values {
		if value != "" {
			into[names[i]] = record.DecodeTicket(names[i], value)
		}
	}
	return err
}

// Notes calls visit with the notes that are in the inbox, oldest first, until it returns false.
func (l *Ledger) Notes(ctx context.Context, visit func(model.Note) bool) error {
	for position, more := "", true; more; {
		values, err := l.Read(ctx, func(b *store.Batch) { b.NotesUpTo(position, RecordsPerLoad, PageBytes) })
		if err != nil {
			return err
		}
		size := 0
		for pair := range slices.Chunk(values[0], 2) {
			if position, size = pair[0], size+len(pair[1]); !visit(record.DecodeNote(pair[1])) {
				return nil
			}
		}
		more = len(values[0]) == 2*RecordsPerLoad || size >= PageBytes
	}
	return nil
}
