package repair

import (
	"context"
	"slices"

	"github.com/x/jobkit/internal/model"
	"github.com/x/jobkit/internal/record"
	"github.com/x/jobkit/internal/store"
)

// allJobs reads every job's name from the table of definitions, which needs no index.
// This is the one read whose size grows with the app, so it is made only when there is damage.
func (r *repairer) allJobs(ctx context.Context) (jobs []lead, err error) {
	values, err := r.ledger.Read(ctx, func(b *store.Batch) { b.Fields(record.Definitions) })
	if err != nil {
		return nil, err
	}
	for _, name := range values[0] {
		if name != record.MarkField {
			jobs = append(jobs, lead{name: name})
		}
	}
	return jobs, nil
}

// describe reads the distinct jobs among the names.
func (r *repairer) describe(ctx context.Context, names []string) (map[string]*model.Job, error) {
	slices.Sort(names)
	described, err := r.ledger.Describe(ctx, slices.Compact(names))
	jobs := make(map[string]*model.Job, len(described))
	for _, j := range described {
		jobs[j.Name] = j
	}
	return jobs, err
}

// checkJobs brings the indexes of jobs in line with their records, and has the leader load again any job that has lost one of its two.
func (r *repairer) checkJobs(ctx context.Context, leads []lead) (map[string]*model.Job, error) {
	jobs, err := r.describe(ctx, namesIn(leads))
	if err != nil {
		return nil, err
	}
	var all []implied
	var overlooked []string
	for _, l := range leads {
		j := jobs[l.name]
		switch {
		case j.Broken != nil:
			l.from = member{} // its record cannot say which members are right
		case j.Exists && j.Revision == "":
			overlooked, err = append(overlooked, j.Name), r.found(ctx, string(record.States))
		case !j.Exists && j.Armed:
			overlooked, err = append(overlooked, j.Name), r.found(ctx, string(record.Definitions))
		}
		if err != nil {
			return nil, err
		}
		all = imply(all, source{record.States, j.Name, j.Revision}, membersOfJob(j), l.from)
	}
	changed, err := r.enforce(ctx, all)
	if err != nil {
		return nil, err
	}
	// The leader scans the index of due jobs once, a few beats ahead, and does not see what is put back behind it.
	scanned := r.ledger.Clock.Now().Add(beatsBetweenSamples * r.beat).UnixMilli()
	for _, i := range changed {
		if i.index == record.Due && !i.absent && jobs[i.field].Wake <= scanned {
			overlooked = append(overlooked, i.field)
		}
		// A name that has outlived its job's definition was not removed by jobkit, so the leader has not heard of that.
		if i.index == record.Names && i.absent && i.start != "" {
			overlooked = append(overlooked, i.field)
		}
	}
	return jobs, r.reload(ctx, overlooked)
}

func membersOfJob(j *model.Job) (members []member) {
	if j.Exists {
		members = append(members, member{record.Names, j.Name})
	}
	if j.Wake != 0 {
		members = append(members, member{record.Due, record.DueMember(j.Wake, j.Name)})
	}
	if j.Problem != "" {
		members = append(members, member{record.Troubled, j.Name})
	}
	return members
}

// reload has the leader drop what it remembers of jobs, and go by what is stored.
func (r *repairer) reload(ctx context.Context, jobs []string) error {
	slices.Sort(jobs)
	var notes []model.Note
	for _, job := range slices.Compact(jobs) {
		notes = append(notes, model.Note{Kind: model.NoteChanged, Subject: job})
	}
	return r.post(ctx, notes)
}

func (r *repairer) post(ctx context.Context, notes []model.Note) error {
	for page := range slices.Chunk(notes, pageSize) {
		if _, err := r.ledger.Read(ctx, func(b *store.Batch) {
			for i := range page {
				b.Post(record.EncodeNote(&page[i]))
			}
		}); err != nil {
			return err
		}
	}
	return nil
}

// leadsToRuns returns a few runs of each job: enough to show that an index of runs is gone, wherever the walks are.
func (r *repairer) leadsToRuns(ctx context.Context, jobs map[string]*model.Job) (leads []lead, err error) {
	var names []string
	var walks []*walk
	for name, j := range jobs {
		names, walks = append(names, name), append(walks, runWalksOf(name)...)
		if len(j.Unread) > 0 {
			leads = append(leads, lead{name: model.RunID(name, j.Unread[0])})
		}
		if failed := j.LastFailure.RunID(name); failed != "" {
			leads = append(leads, lead{name: failed})
		}
	}
	if len(jobs) == 0 {
		return nil, nil
	}
	pages, err := r.advance(ctx, walks)
	if err != nil {
		return nil, err
	}
	return append(leads, slices.Concat(pages...)...), r.checkLineLengths(ctx, names)
}

// checkLineLengths requires a job's two lines to hold at least its waiting runs. The pass then finds which are missing.
func (r *repairer) checkLineLengths(ctx context.Context, jobs []string) error {
	if !r.ledger.Upgraded() {
		return nil
	}
	values, err := r.ledger.Read(ctx, func(b *store.Batch) {
		for _, job := range jobs {
			b.Count(record.Waiting(job).Index)
			b.Count(record.Line(job, model.QueueLine))
			b.Count(record.Line(job, model.DelayedLine))
		}
	})
	for counts := range slices.Chunk(values, 3) {
		if record.Number(counts[0][0]) > record.Number(counts[1][0])+record.Number(counts[2][0]) {
			return r.worsen(ctx, damaged)
		}
	}
	return err
}

func namesIn(leads []lead) []string {
	names := make([]string, len(leads))
	for i, l := range leads {
		names[i] = l.name
	}
	return names
}
