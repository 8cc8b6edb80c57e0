package model_test

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/x/jobkit/internal/model"
)

// contents is all that the leader and the store can see of a job.
type contents struct {
	exists, newer   bool
	definition      model.Definition
	state           model.JobState
	plan            *model.Plan
	openRuns        int
	firstShelved    [2]int64
	tickets, places map[string]int
	runs            []model.Run
	tasks           []model.Task
}

func contentsOf(j *model.Job) contents {
	c := contents{
		exists: j.Exists, newer: j.NeedsNewerRelease(), definition: j.Definition, state: j.JobState, plan: j.Plan, openRuns: j.OpenRuns(),
		firstShelved: [2]int64{j.Lines[0].FirstShelved(), j.Lines[1].FirstShelved()},
		tickets:      maps.Collect(j.Tickets.All), places: maps.Collect(j.Places.All),
	}
	for _, r := range j.Window {
		c.runs = append(c.runs, model.Run{ID: r.ID, Cause: r.Cause, Origin: r.Origin, RunState: r.RunState, Children: r.Children, Tail: r.Tail, Flow: r.Flow})
		for _, t := range r.Ticketed {
			task := *t
			task.Attempts, task.Limits = append([]model.Attempt(nil), t.Attempts...), append([]string(nil), t.Limits...)
			c.tasks = append(c.tasks, task)
		}
	}
	return c
}

// repack packs a job that is at rest, as the leader does after each step, and unpacks it into its own memory.
// So every story also shows that packing loses nothing.
func (w *world) repack(j *model.Job) {
	w.Helper()
	if !j.AtRest() {
		return
	}
	var packed model.Packed
	name, before := j.Name, contentsOf(j)
	j.Pack(&packed)
	j.Clear()
	packed.Unpack(name, j)
	require.Equal(w, before, contentsOf(j), "job %s after packing", name)
}

func TestOnlyAJobAtRestIsPacked(t *testing.T) {
	ticking := func(w *world, options ...option) {
		w.declare("job", append(options, every(minute))...)
		w.pass(minute)
	}
	with := func(o option) func(*world) { return func(w *world) { ticking(w, o) } }
	rewritten := func(change func(*model.Run)) func(*world) {
		return func(w *world) {
			ticking(w)
			w.rewriteRun(w.tickets[0].run, change)
		}
	}
	for name, c := range map[string]struct {
		tell   func(*world)
		atRest bool
	}{
		"its tick is near": {func(w *world) { w.declare("job", every(second)) }, true},
		"its tick runs":    {with(params("some")), true},

		"its tick has shards":     {with(shards(2)), false},
		"its tick has a param":    {with(shardParams("only")), false},
		"its tick is a broadcast": {with(set(model.OptionWhere, model.Where{Kind: model.WhereBroadcast})), false},
		"its tick holds a place":  {with(uses("db")), false},
		"its run has a tail":      {rewritten(func(r *model.Run) { r.Tail = "newer" }), false},
		"its task has a tail":     {rewritten(func(r *model.Run) { r.Tasks[0].Tail = "newer" }), false},
		"its run has old params":  {rewritten(func(r *model.Run) { r.Params = "old" }), false},
		"its task has started":    {rewritten(func(r *model.Run) { r.Tasks[0].Starts = 1 }), false},
		"its run is a misfire":    {rewritten(func(r *model.Run) { r.Cause = model.ByMisfire }), false},
		"its task has timed out": {func(w *world) {
			ticking(w, retries(1))
			w.tell(w.tickets[0], model.Report{Outcome: model.AttemptTimedOut})
		}, false},
		"its handler is stuck": {func(w *world) {
			ticking(w)
			w.tell(w.tickets[0], model.Report{Stuck: true})
		}, false},
		"its task was offered twice": {func(w *world) {
			ticking(w)
			w.returns(w.tickets[0], model.Report{Outcome: model.AttemptDeclined})
		}, false},
		"two of its ticks run": {func(w *world) {
			ticking(w, overlap(model.OverlapAllow))
			w.pass(minute)
		}, false},
		"a run waits in its queue": {func(w *world) {
			ticking(w)
			_, err := w.backfill("job", start-5*minute, start)
			require.NoError(w, err)
		}, false},
		"a run is delayed": {func(w *world) {
			ticking(w)
			w.triggerMany("job", 1, w.now+hour)
		}, false},
		"it was removed": {func(w *world) {
			w.declare("handler")
			require.NoError(w, w.define("job", "handler"))
			require.NoError(w, w.remove("job"))
		}, false},
		"it was triggered by a newer release": {func(w *world) {
			w.declare("job", every(minute))
			w.rewriteRun(w.submit("job", model.Trigger{})[0], func(r *model.Run) { r.Requires = []model.Feature{"teleport"} })
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.fleet.limits["db"] = 1
			c.tell(w)
			w.inputsOf("job")
			require.NotNil(w, w.decide())
			assert.Equal(w, c.atRest, w.jobs["job"].AtRest())
		})
	}
}

func TestEachRunOfAPackedJobBeginsBlank(t *testing.T) {
	story(t, func(w *world) {
		w.declare("job", every(second))
		w.live(3 * second)
		w.expect("job", "sss")
	})
}

// Such a job remembers when it saw its new schedule, which is in no record.
func TestJobWithWorkLeftOverIsNotAtRest(t *testing.T) {
	w := newWorld(t)
	w.declare("job", every(second))
	w.now += second
	j, c := w.jobs["job"], &model.LeaderChange{Change: w.change(), Fleet: w.fleet.draft()}
	require.True(w, j.AtRest())
	c.Budget.Records = model.RecordsPerChange
	require.True(w, c.Settle(j, model.Inputs{}, 0).Advance(1, 0).Unfinished)
	assert.False(w, j.AtRest())
}
