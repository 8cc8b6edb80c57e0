package model_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/x/jobkit/internal/model"
)

// The world measures every write against the budget. These stories give it more to do than one write can hold.

// deep is a backlog that takes several writes.
const deep = 2*model.RecordsPerChange + 100

func (w *world) count(job string, state model.State) (n int) {
	for _, r := range w.runs(job) {
		if r.State == state {
			n++
		}
	}
	return n
}

// checkSmall requires a job's record to name only a few of its runs.
func (w *world) checkSmall(job string) {
	w.Helper()
	j := w.job(job)
	require.LessOrEqual(w, len(j.Unread)+len(j.Lines[0].Slots)+len(j.Lines[1].Slots), 200, "the runs in the job's record")
}

// checkForgotten requires that, of the runs that a write has used, the jobs keep only their windows and the fronts of their lines.
func (w *world) checkForgotten(used []string) {
	kept := map[string]int{}
	slices.Sort(used)
	for _, id := range slices.Compact(used) {
		if j := w.jobs[model.JobOf(id)]; j != nil && j.FindRun(id) == nil {
			if _, read := j.Fetched(id); read {
				kept[j.Name]++
				require.LessOrEqual(w, kept[j.Name], len(j.Lines), "the used runs that job %s keeps in memory", j.Name)
			}
		}
	}
}

func TestNotesOfRunsThatAreGoneTakeNoMemoryFromABusyJob(t *testing.T) {
	once(t, func(w *world) {
		w.declare("job", overlap(model.OverlapAllow))
		ids := w.triggerMany("job", deep, start+hour)
		for i := range 10 {
			w.hear(model.Note{Kind: model.NoteTriggered, Subject: model.ManualID("job", "gone"+strconv.Itoa(i))})
		}
		w.now += hour
		w.work()
		assert.Equal(w, ids, w.startedRuns())
	})
}

func TestDeepBacklogMovesToFormat2AndRunsInOrder(t *testing.T) {
	once(t, func(w *world) {
		w.declare("job", overlap(model.OverlapAllow))
		ids := w.triggerMany("job", deep, 0)
		assert.True(w, w.app.Upgraded)
		w.checkSmall("job")
		w.work()
		assert.Equal(w, ids, w.startedRuns())
	})
}

func TestDeepBacklogStaysInFormat1WhileTheFirstReleaseLives(t *testing.T) {
	once(t, func(w *world) {
		w.app.MayUpgrade = false
		w.declare("job")
		w.triggerMany("job", deep, start+day)
		assert.False(w, w.app.Upgraded)
		assert.Equal(w, deep, w.job("job").OpenRuns())
		w.app.MayUpgrade = true
		w.trigger("job")
		w.checkSmall("job")
	})
}

func TestWriteThatRaisesTheFormatKeepsToTheBudget(t *testing.T) {
	once(t, func(w *world) {
		w.declare("job", every(second), misfire(model.MisfireAll), maxQueue(5000))
		w.outage(deep * second)
		assert.True(w, w.app.Upgraded)
		w.checkSmall("job")
	})
}

func TestJobWhoseRecordAloneFillsAWriteGoesOn(t *testing.T) {
	w := newWorld(t)
	w.app.MayUpgrade = false
	w.declare("job")
	w.trigger("job")
	j := w.jobs["job"]
	for i := range int64(40_000) {
		j.Lines[model.DelayedLine].Slots = append(j.Lines[model.DelayedLine].Slots, model.Slot{Place: model.Place{At: start + day, Order: i}, Suffix: "m"})
	}
	w.finish("job", succeeded)
	w.expect("job", "s")
}

func TestCancelQueuedWorksThroughDeepLinesAndStartsNothing(t *testing.T) {
	once(t, func(w *world) {
		w.declare("job", maxQueue(1_000_000))
		w.triggerMany("job", deep/2, 0)
		w.triggerMany("job", deep/2, start+day)
		suffixes := w.suffixes("job")
		require.ErrorIs(w, w.editOnce("job", model.Demand{Suffixes: suffixes}, func(e model.Edit) error {
			_, _, err := e.CancelUnstarted(suffixes, false)
			return err
		}), model.ErrUnfinished)
		w.work()
		w.cancelQueued("job")
		assert.Equal(w, deep-1, w.count("job", model.Canceled))
		assert.Len(w, w.started, 1)
	})
}

func TestDelayedRunsThatAreAllDueAtOnce(t *testing.T) {
	for policy, state := range map[string]model.State{model.OverlapSkip: model.Skipped, model.OverlapReplace: model.Canceled} {
		t.Run(policy, func(t *testing.T) {
			once(t, func(w *world) {
				w.app.Upgraded = true
				w.declare("job", overlap(policy))
				w.triggerMany("job", deep/2, start+minute)
				w.pass(minute)
				assert.Equal(w, deep/2-1, w.count("job", state))
			})
		})
	}
}

func TestOwedTicksTakeManyWritesAndTheNewScheduleWaitsForThem(t *testing.T) {
	once(t, func(w *world) {
		options := []option{misfire(model.MisfireAll), maxQueue(1_000_000), params(strings.Repeat("p", 2<<10))}
		w.declare("job", append(options, every(second))...)
		w.now += deep * second
		w.declare("job", append(options, every(day))...)
		assert.Len(w, w.runs("job"), deep)
		assert.Equal(w, start+day, w.job("job").Next)
		w.checkSmall("job")
	})
}

func TestBacklogOfOneJobDoesNotDelayAnother(t *testing.T) {
	once(t, func(w *world) {
		w.declare("deep", every(second), misfire(model.MisfireAll), maxQueue(1_000_000))
		w.declare("small", every(hour))
		w.now += hour
		w.step()
		w.expect("small", "r")
	})
}

func TestShardsAreOfferedAndSettledOverManyWrites(t *testing.T) {
	once(t, func(w *world) {
		w.join("a", deep)
		w.declare("job", shards(deep))
		id := w.trigger("job")
		assert.Len(w, w.tickets, deep)
		w.finish(id, succeeded)
		w.expect("job", "s")
	})
}

func TestOneWriteMakesTheTasksOfOnlyOneLargeRun(t *testing.T) {
	once(t, func(w *world) {
		w.overdraft = deep / 2
		w.join("a", 10)
		w.declare("job", shardParams(slices.Repeat([]string{"p"}, deep/2)...), overlap(model.OverlapAllow))
		w.triggerMany("job", 4, 0)
		assert.Len(w, w.tickets, 10)
	})
}

func TestLargeResultsAndChildrenSpendTheBudgetToo(t *testing.T) {
	once(t, func(w *world) {
		var children []string
		for i := range 40 {
			children = append(children, "child "+strconv.Itoa(i))
		}
		w.overdraft = len(children)
		w.declare("parent", overlap(model.OverlapAllow), then(children...), params(strings.Repeat("p", model.MaxParamsBytes)))
		w.triggerMany("parent", 40, 0)
		w.finish("parent", model.Report{Outcome: model.AttemptSucceeded, Result: strings.Repeat("r", model.MaxResultBytes)})
		assert.Len(w, w.runs(""), 41*40)
	})
}

func TestRunsThatWaitToRetryLeaveTheWindow(t *testing.T) {
	once(t, func(w *world) {
		w.declare("job", overlap(model.OverlapAllow), retries(1), backoff(hour))
		w.triggerMany("job", 700, 0)
		w.workWith(func(ticket) model.Report { return failed })
		assert.Len(w, w.started, 700)
		w.checkSmall("job")
		w.checkBooks()
		w.live(hour)
		assert.Equal(w, 700, w.count("job", model.Succeeded))
	})
}

func TestRetryOfALargeRunTakesManyWrites(t *testing.T) {
	once(t, func(w *world) {
		w.declare("job", shards(300))
		id := w.trigger("job")
		w.workWith(func(ticket) model.Report {
			return model.Report{Outcome: model.AttemptFailed, Error: strings.Repeat("e", model.MaxErrorBytes)}
		})
		require.NoError(w, w.retry(id))
		w.work()
		w.expect("job", "s")
		assert.Len(w, w.started, 600)
	})
}

func TestTicketsOfACrashedPeerAreTakenBackOverManyWrites(t *testing.T) {
	once(t, func(w *world) {
		w.join("a", deep/2)
		w.declare("job", shards(deep/2))
		w.trigger("job")
		w.crash("a")
		assert.Empty(w, w.tickets)
	})
}

func TestWidePipelineStartsItsStepsOverManyWrites(t *testing.T) {
	once(t, func(w *world) {
		list := make([]model.Step, 1000)
		for i := range list {
			list[i] = model.Step{Job: "job", Name: strconv.Itoa(i)}
		}
		w.declare("job", overlap(model.OverlapAllow))
		w.declare("flow", steps(list...))
		w.trigger("flow")
		w.work()
		w.expect("flow", "s")
		assert.Len(w, w.started, len(list))
	})
}

func TestLongBackfillTakesManyWrites(t *testing.T) {
	once(t, func(w *world) {
		w.declare("job", every(minute), overlap(model.OverlapAllow))
		ids, err := w.backfill("job", start-deep/2*minute, start)
		require.NoError(w, err)
		w.checkSmall("job")
		w.work()
		assert.Len(w, ids, deep/2)
		assert.Equal(w, ids, w.startedRuns())
	})
}

func TestWhenMemoryIsShortOnlyTheNextRequestedRunIsRead(t *testing.T) {
	w := newWorld(t)
	w.declare("job")
	j, suffixes := w.job("job"), []string{"m1", "m2", "m3"}
	assert.Equal(w, suffixes, j.Gaps(model.Demand{Suffixes: suffixes}, 100).Runs)
	assert.Equal(w, suffixes[:1], j.Gaps(model.Demand{Suffixes: suffixes, Sparing: true}, 100).Runs)
}
