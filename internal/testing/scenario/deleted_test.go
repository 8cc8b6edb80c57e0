package scenario

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/x/jobkit"
	"github.com/x/jobkit/internal/driver"
	"github.com/x/jobkit/internal/store"
	"github.com/x/jobkit/internal/testing/testcluster"
)

func deleteKeys(t *testing.T, c *testcluster.Cluster, keys ...string) {
	notes := direct(t, c, func(b *store.Batch) { b.Notes("", math.MaxInt32) })[0]
	direct(t, c, func(b *store.Batch) {
		for _, key := range keys {
			if key != store.InboxKey {
				b.DropTable(store.Table(key))
			} else if len(notes) > 0 {
				b.Ack(notes[len(notes)-2])
			}
		}
	})
}

func lossesReported(c *testcluster.Cluster) []string {
	return each(c.Events(jobkit.EventDataLost), func(e jobkit.Event) string { return e.Message })
}

// busyApp is an app that has something in every kind of key.
type busyApp struct {
	*testcluster.Cluster
	t       *testing.T
	journal *journal
	// triggered holds the runs that must succeed in the end.
	triggered []jobkit.RunID

	mu sync.Mutex
	// keys holds the keys that replicas have written, by kind.
	keys map[string][]string
}

// The keys are deleted at deletedAt. The handlers that run then end at workEnds, and by settledAt nothing is open.
const deletedAt, workEnds, settledAt = 14500 * ms, 40 * sec, 73500 * ms

func newBusyApp(t *testing.T, c *testcluster.Cluster, j *journal) *busyApp {
	a := &busyApp{Cluster: c, t: t, journal: j, keys: map[string][]string{}}
	tap(&c.Config, func(b *store.Batch, _ store.Reply) { a.noteKeys(b) })
	operator, err := jobkit.New(jobkit.Config{App: testcluster.App, Driver: c.Config.Driver, Mux: jobkit.NewMux(), Logger: c.Config.Logger})
	require.NoError(t, err)
	c.Scheduler, c.Config.PeerTTL = operator, 6*sec
	long := func(ctx context.Context, task *jobkit.Task) error { return work(workEnds-now())(ctx, task) }
	c.Config.Mux.Limit("db", 2)
	c.Handle("often", succeed, jobkit.Every(4*sec))
	c.Handle("seldom", succeed, jobkit.Every(time.Minute))
	c.Handle("delay", long, jobkit.FixedDelay(10*sec))
	c.Handle("once", succeed, jobkit.At(epoch.Add(sec)))
	c.Handle("paused", succeed, jobkit.Every(200*ms))
	c.Handle("failed", func(context.Context, *jobkit.Task) error { return errNo })
	c.Handle("serial", long)
	c.Handle("sharded", long, jobkit.Shards(3), jobkit.Uses("db"))
	c.Handle("logged", func(_ context.Context, task *jobkit.Task) error {
		task.Logger().Info("done")
		return nil
	}, jobkit.Shards(2))
	c.Handle("step", long)
	c.Config.Mux.Pipeline("pipeline", []jobkit.Step{{Job: "step"}, {Job: "logged", After: []string{"step"}}})
	c.Handle("deaf", deaf(t, 30*sec))
	return a
}

func (a *busyApp) noteKeys(b *store.Batch) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, step := range b.Writes {
		keys := []string{step.Key}
		if step.Op == store.OpScatter {
			keys = each(slices.Collect(slices.Chunk(step.Args, 2)), func(pair []string) string { return pair[0] })
		}
		for _, key := range keys {
			if kind, _, perItem := strings.Cut(key, ":"); step.Op != store.OpAnnounce && step.Op != store.OpDrop {
				if perItem {
					kind += ":"
				}
				a.keys[kind] = append(a.keys[kind], key)
			}
		}
	}
}

// fill starts a replica, and returns it at deletedAt.
func (a *busyApp) fill() *testcluster.Replica {
	t, ctx := a.t, a.t.Context()
	replica := a.Start("a")[0]
	until(1500 * ms)
	require.NoError(t, a.OverrideLimit(ctx, "db", 2))
	require.NoError(t, a.Pause(ctx, "paused"))
	require.NoError(t, a.Define(ctx, "defined", "often"))
	a.Fire("failed")
	canceled := a.Fire("deaf")
	until(2500 * ms)
	require.NoError(t, a.Cancel(ctx, canceled))
	for _, job := range []string{"logged", "sharded", "pipeline", "serial", "serial", "serial", "serial", "serial"} {
		a.triggered = append(a.triggered, a.Fire(job))
	}
	a.triggered = append(a.triggered, a.Fire("defined", jobkit.WithTime(epoch.Add(50*sec))))
	until(deletedAt)
	return replica
}

// keysByKind returns the keys written so far. A kind that has one key for each job, run or peer ends in a colon.
func (a *busyApp) keysByKind() map[string][]string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return maps.Clone(a.keys)
}

// checkWhole asserts all that must hold whichever kind of key was deleted, and what must unless it was that one.
func (a *busyApp) checkWhole(deleted string) {
	t, ctx, j := a.t, a.t.Context(), a.journal
	assert.Subset(t, j.of("often").ticks(), series(32*sec, 72*sec, 4*sec))
	assert.Len(t, tally(j.of("often").ticks()), len(j.of("often")), "no tick runs twice")
	assert.Equal(t, []time.Duration{time.Minute}, j.of("seldom").starts())
	assert.NotEmpty(t, j.of("delay").since(workEnds+5*sec))
	assert.Len(t, j.of("once"), 1)
	assert.Empty(t, j.of("paused").since(2*sec))

	open := testcluster.Collect(t, a.Runs(ctx, jobkit.RunFilter{States: []jobkit.State{jobkit.StateQueued, jobkit.StateRunning}}))
	assert.Empty(t, open)
	stats, err := a.Stats(ctx)
	require.NoError(t, err)
	assert.Zero(t, stats.OpenRuns)
	limits, err := a.Limits(ctx)
	require.NoError(t, err)
	assert.Equal(t, []jobkit.LimitInfo{{Name: "db", Size: 2, Declared: 2, Overridden: deleted != "controls"}}, limits)

	jobs := testcluster.Collect(t, a.Jobs(ctx, jobkit.JobFilter{}))
	assert.Len(t, jobs, map[bool]int{false: 13, true: 12}[deleted == "jobs"])
	for _, job := range jobs {
		assert.Zero(t, job.OpenRuns, job.Name)
	}
	if deleted != "states" {
		assert.Contains(t, needingAttention(t, a.Cluster), "failed")
	}
	if deleted == "runs" {
		return
	}
	all := each(testcluster.Collect(t, a.Runs(ctx, jobkit.RunFilter{})), func(r jobkit.RunInfo) jobkit.RunID { return r.ID })
	failed := testcluster.Collect(t, a.Runs(ctx, jobkit.RunFilter{States: []jobkit.State{jobkit.StateFailed}}))
	assert.True(t, slices.ContainsFunc(failed, func(r jobkit.RunInfo) bool { return r.Job == "failed" }))
	assert.Len(t, a.History("serial"), 5)
	for _, id := range a.triggered {
		lost := (deleted == "jobs" && slices.Contains(a.triggered[8:], id)) || (deleted == "steps:" && id == a.triggered[2])
		if !lost && assert.Contains(t, all, id) {
			assert.Equal(t, jobkit.StateSucceeded, a.Record(id).State, id)
		}
	}
	assert.Equal(t, 1, j.peak("serial"))
}

func TestEachKindOfKeyIsDeleted(t *testing.T) {
	var kinds []string
	variant(t, "none", func(t *testing.T, c *testcluster.Cluster, j *journal) {
		a := newBusyApp(t, c, j)
		a.fill()
		kinds = slices.Sorted(maps.Keys(a.keysByKind()))
		until(settledAt)
		a.checkWhole("")
		assert.Empty(t, lossesReported(c))
	})
	require.Subset(t, kinds, []string{"due", "inbox", "delayed:", "queue:", "steps:", "stops:", "log:", "places"})

	// Peers and the leader write these again by themselves. A running leader has read its inbox, and a new one takes back a dead peer's tasks.
	harmless := map[bool][]string{
		false: {"catalogs", "appeared", "usage", "inbox"},
		true:  {"catalogs", "appeared", "usage", "places", "stops:", "tickets:"},
	}
	for _, kind := range kinds {
		for _, restart := range []bool{false, true} {
			variant(t, fmt.Sprintf("%s restart=%t", kind, restart), func(t *testing.T, c *testcluster.Cluster, j *journal) {
				a := newBusyApp(t, c, j)
				replica := a.fill()
				if restart {
					replica.Crash()
					a.triggered = append(a.triggered, a.Fire("logged"), a.Fire("seldom", jobkit.WithTime(epoch.Add(day))))
				}
				deleteKeys(t, c, a.keysByKind()[kind]...)
				if restart {
					c.Start("b")
					until(settledAt - sec)
					_, err := a.CancelQueued(t.Context(), "seldom")
					require.NoError(t, err)
					a.triggered = a.triggered[:len(a.triggered)-1]
				}
				until(settledAt)
				a.checkWhole(kind)
				reports := slices.DeleteFunc(lossesReported(c), func(message string) bool { return kind == "meta" && !strings.Contains(message, "key") })
				assert.Equal(t, slices.Contains(harmless[restart], kind), len(reports) == 0, reports)
				for _, report := range reports {
					assert.Contains(t, report, `key "`+kind)
				}
			})
		}
	}
}

func TestAPassRepairsMoreThanOnePageAndOutlivesItsLeader(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *testcluster.Cluster, j *journal) {
		const jobs, reminders = 450, 700
		handleMany(c, jobs, succeed, jobkit.Every(time.Minute))
		c.Handle("remind", succeed, jobkit.OnOverlap(jobkit.OverlapAllow), inFormat2)
		var largest atomic.Int64
		tap(&c.Config, func(b *store.Batch, _ store.Reply) { largest.Store(max(largest.Load(), int64(len(b.Reads)))) })
		a := c.Start("a")[0]
		until(2 * sec)
		for range reminders {
			c.Fire("remind", jobkit.WithTime(epoch.Add(50*sec)))
		}
		until(5 * sec)
		deleteKeys(t, c, "due", "names", "delayed:remind")

		// The first leader dies when it has put back the first page.
		putBack := doing(store.OpInsert, "due")
		a.InterceptCalls(func(ctx context.Context, call driver.Call, do func(context.Context) error) error {
			if putBack(call) && len(call.Batch.Checks[0].Args) > 100 {
				defer a.Host.Crash()
			}
			return do(ctx)
		})
		c.Await("the leader dies", a.Crashed)
		c.Start("b")
		until(time.Minute + sec)

		assert.Len(t, j.of("remind"), reminders)
		assert.Len(t, j.all(), jobs+reminders)
		assert.Empty(t, j.all().late())
		assert.Len(t, testcluster.Collect(t, c.Jobs(t.Context(), jobkit.JobFilter{})), jobs+1)
		assert.LessOrEqual(t, largest.Load(), int64(1000), "reads in one call")
	})
}

func TestAPipelineGoesOnThoughTheNoteOfAStepsEndIsDeleted(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *testcluster.Cluster, j *journal) {
		c.Handle("step", work(2*sec))
		c.Config.Mux.Pipeline("pipeline", []jobkit.Step{{Job: "step", Name: "first"}, {Job: "step", Name: "second", After: []string{"first"}}})
		a := c.Start("a")[0]
		id := c.Fire("pipeline")
		until(sec)
		// The leader dies just after the write that ends the step and posts the note.
		posts := doing(store.OpPost, store.InboxKey)
		a.InterceptCalls(func(ctx context.Context, call driver.Call, do func(context.Context) error) error {
			if posts(call) && call.Batch.Lease != "" {
				defer a.Host.Crash()
			}
			return do(ctx)
		})
		c.Await("the leader dies", a.Crashed)
		deleteKeys(t, c, store.InboxKey)
		c.Start("b")

		assert.Equal(t, jobkit.StateSucceeded, c.Ended(id).State)
		assert.Equal(t, []string{"a", "b"}, j.all().peers())
		assert.Len(t, lossesReported(c), 1)
	})
}

func TestTheSearchForDamageCostsTheSameInALargerApp(t *testing.T) {
	var costs []traffic
	for _, size := range []int{100, 1000} {
		variant(t, strconv.Itoa(size), func(t *testing.T, c *testcluster.Cluster, _ *journal) {
			measure := meterOf(c, "repair")
			handleMany(c, size, succeed, jobkit.Every(day), inFormat2)
			c.Start("a")
			for i := range size {
				c.Ended(c.Fire("job-" + strconv.Itoa(i)))
			}
			until(10100 * ms)
			costs = append(costs, during(time.Minute, measure))
		})
	}
	require.Len(t, costs, 2)
	assert.Positive(t, costs[0].calls)
	assert.Equal(t, costs[0].calls, costs[1].calls)
	// Two samples may name the same job, which is then read once.
	assert.InEpsilon(t, costs[0].values, costs[1].values, 0.1)
	t.Logf("in a minute: %+v", costs)
}
