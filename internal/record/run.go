package record

import (
	"strconv"
	"strings"

	"github.com/x/jobkit/internal/model"
)

// runStart writes the start of a run's record. It differs after any change that another writer must not overlook.
func (e *encoder) runStart(cause model.Cause, s *model.RunState) {
	e.byte(byte(s.State))
	e.byte(byte(cause))
	e.flag(s.Listed)
	e.flag(s.Admitted)
	e.flag(s.Unusual)
	e.flag(s.Logged)
	e.flag(s.OwnParams)
	e.flag(s.Retried)
	e.int(s.Order)
	e.int(s.Scheduled)
	e.int(s.Started)
	e.int(s.Ended)
}

// RunStart returns what to expect of a run's record in order to require that it is unchanged.
func RunStart(cause model.Cause, s *model.RunState) string {
	e := encoder{record: make([]byte, 0, 48)}
	e.runStart(cause, s)
	return e.take()
}

func (e *encoder) run(r *model.Run) string {
	e.runStart(r.Cause, &r.RunState)
	e.int(r.MissedTicks)
	e.int(r.Bytes)
	e.count(r.Depth)
	e.count(r.Total)
	e.text(r.Reason)
	e.text(r.Params)
	e.text(r.Pin)
	e.text(r.Parent)
	e.texts(r.Children)
	if r.Total == 1 {
		e.nested(func() { e.task(r.Tasks[0]) })
	}
	extended := r.Shelved || r.Backfill || r.Added+r.Steps+r.Retries+r.Holds+r.StepHolds+len(r.Pipeline)+len(r.Trace)+len(r.Requires) > 0
	e.extension(extended, r.Tail, func() {
		e.flag(r.Backfill)
		if e.flag(r.Shelved); r.Shelved {
			// For a delayed run both differences are 0, and take a byte each.
			e.int(r.Place.At - r.Scheduled)
			e.int(r.Place.Order - r.Order)
		}
		e.count(r.Added)
		e.count(r.Steps)
		e.count(r.Retries)
		e.text(r.Trace)
		e.count(len(r.Requires))
		for _, feature := range r.Requires {
			e.text(string(feature))
		}
		if e.text(r.Pipeline); r.Pipeline != "" {
			e.text(r.Step)
			e.count(r.PipelineRetries)
			e.texts(r.Enclosing)
		}
		if r.Holds+r.StepHolds > 0 {
			e.count(r.Holds)
			e.count(r.StepHolds)
		}
	})
	return e.take()
}

// DecodeHead reads all of a run but its tasks into r, whose strings then share the record's memory.
// It returns the record of a lone task, which is stored inside its run's.
func DecodeHead(r *model.Run, id, record string) (loneTask string, err error) {
	d := decoder{rest: record}
	*r = model.Run{ID: id}
	r.State, r.Cause = model.State(d.byte()), model.Cause(d.byte())
	r.Listed, r.Admitted, r.Unusual, r.Logged, r.OwnParams, r.Retried = d.flag(), d.flag(), d.flag(), d.flag(), d.flag(), d.flag()
	r.Order, r.Scheduled, r.Started, r.Ended, r.MissedTicks, r.Bytes = d.int(), d.int(), d.int(), d.int(), d.int(), d.int()
	r.Depth, r.Total = d.count(), d.count()
	r.Reason, r.Params, r.Pin, r.Parent, r.Children = d.text(), d.text(), d.text(), d.text(), d.texts()
	if r.Total == 1 {
		loneTask = d.text()
	}
	if x, ok := d.extension(); ok {
		if r.Backfill, r.Shelved = x.flag(), x.flag(); r.Shelved {
			r.Place = model.Place{At: r.Scheduled + x.int(), Order: r.Order + x.int()}
		}
		r.Added, r.Steps, r.Retries, r.Trace = x.count(), x.count(), x.count(), x.text()
		for range x.length() {
			r.Requires = append(r.Requires, model.Feature(x.text()))
		}
		if r.Pipeline = x.text(); r.Pipeline != "" {
			r.Step, r.PipelineRetries, r.Enclosing = x.text(), x.count(), x.texts()
		}
		if x.rest != "" {
			r.Holds, r.StepHolds = x.count(), x.count()
		}
		d.require(!x.bad)
	}
	d.require(r.State.String() != "" && r.Total <= model.MaxShards && r.Added <= r.Total)
	r.Tail = d.rest
	r.MarkStored()
	return loneTask, d.err()
}

// DecodeRun reads a record of Runs. It returns nil for one that is absent or unreadable.
// The tasks of a run that has several, and the steps of a pipeline's, have yet to be loaded.
func DecodeRun(id, record string) *model.Run {
	if record == "" {
		return nil
	}
	r := new(model.Run)
	loneTask, err := DecodeHead(r, id, strings.Clone(record))
	if err == nil && r.Total == 1 {
		var t *model.Task
		t, err = decodeTask(loneTask)
		r.TaskLoaded(t, true)
	}
	if err != nil {
		return nil
	}
	return r
}

func (e *encoder) task(t *model.Task) {
	e.byte(byte(t.State))
	e.flag(t.Stuck)
	e.flag(t.Recorded)
	e.flag(t.Stopped)
	e.text(t.Peer)
	e.text(t.PeerName)
	e.text(t.Home)
	e.text(t.Param)
	e.text(t.Cursor)
	e.text(t.Result)
	e.int(t.Done)
	e.int(t.Size)
	e.int(t.NotBefore)
	e.int(t.Serial)
	e.int(t.LogEnd)
	e.int(t.LogBytes)
	e.count(t.Starts)
	e.count(t.Failures)
	e.count(t.Losses)
	e.count(len(t.Attempts))
	for i := range t.Attempts {
		a := &t.Attempts[i]
		e.nested(func() {
			e.byte(byte(a.Outcome))
			e.count(a.Number)
			e.int(a.Started)
			e.int(a.Ended)
			e.text(a.Peer)
			e.text(a.Error)
			e.extension(a.ReportTail != "", a.Tail, func() { e.text(a.ReportTail) })
		})
	}
	e.extension(t.HandBacks+t.Shard+t.AddedBy+len(t.Limits) > 0, t.Tail, func() {
		e.count(t.HandBacks)
		e.count(t.Shard)
		e.count(t.AddedBy)
		e.texts(t.Limits)
	})
}

func decodeTask(record string) (*model.Task, error) {
	d := decoder{rest: record}
	t := &model.Task{
		State: model.State(d.byte()), Stuck: d.flag(), Recorded: d.flag(), Stopped: d.flag(),
		Peer: d.text(), PeerName: d.text(), Home: d.text(), Param: d.text(), Cursor: d.text(), Result: d.text(),
		Done: d.int(), Size: d.int(), NotBefore: d.int(), Serial: d.int(), LogEnd: d.int(), LogBytes: d.int(),
		Starts: d.count(), Failures: d.count(), Losses: d.count(),
	}
	for range d.length() {
		a := decoder{rest: d.text()}
		attempt := model.Attempt{Outcome: model.Outcome(a.byte()), Number: a.count(), Started: a.int(), Ended: a.int(), Peer: a.text(), Error: a.text()}
		if x, ok := a.extension(); ok {
			attempt.ReportTail = x.text()
		}
		attempt.Tail = a.rest
		t.Attempts = append(t.Attempts, attempt)
		d.require(!a.bad)
	}
	if x, ok := d.extension(); ok {
		t.HandBacks, t.Shard, t.AddedBy, t.Limits = x.count(), x.count(), x.count(), x.texts()
		d.require(!x.bad)
	}
	d.require(t.State.String() != "" && (!t.Recorded || len(t.Attempts) > 0))
	t.Tail = d.rest
	return t, d.err()
}

// LoadTasks hands a run the records of its next tasks, of which those that nothing has happened to are absent.
// keep is as for [model.Run.TaskLoaded].
func LoadTasks(r *model.Run, records []string, keep bool) error {
	for _, record := range records {
		if record == "" {
			r.TaskLoaded(nil, keep)
			continue
		}
		t, err := decodeTask(strings.Clone(record))
		if err != nil {
			return err
		}
		r.TaskLoaded(t, keep)
	}
	return nil
}

func (e *encoder) step(s *model.StepState) string {
	e.byte(byte(s.State))
	e.flag(s.AfterFailure)
	e.count(s.Retries)
	e.text(s.Run)
	e.text(s.Reason)
	e.count(s.Runs)
	e.raw(s.Tail)
	return e.take()
}

// DecodeStep reads one step of a table of Steps. A step that has yet to be judged may have no record.
func DecodeStep(record string) (model.StepState, error) {
	if record == "" {
		return model.StepState{State: model.Queued}, nil
	}
	d := decoder{rest: strings.Clone(record)}
	s := model.StepState{State: model.State(d.byte()), AfterFailure: d.flag(), Retries: d.count(), Run: d.text(), Reason: d.text(), Runs: d.count()}
	d.require(s.State.String() != "")
	s.Tail = d.rest
	return s, d.err()
}

// DecodeFlow reads a whole table of Steps, as fields that are each followed by their value.
func DecodeFlow(pairs []string, plans *model.Plans) (*model.Flow, error) {
	fields := Texts(pairs)
	graph, err := plans.Graph(fields[GraphField])
	if err != nil {
		return nil, ErrUnreadable
	}
	steps := make([]model.StepState, len(graph.Steps))
	for i := range steps {
		if steps[i], err = DecodeStep(fields[Position(i)]); err != nil {
			return nil, err
		}
	}
	return model.NewFlow(graph, steps), nil
}

// Position returns the field of a task or a step in its run's table.
func Position(i int) string { return strconv.Itoa(i) }
