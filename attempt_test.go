package jobkit_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/x/jobkit"
)

type outcomes = []jobkit.Outcome

func TestRetriesArePerShard(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		c.Handle("job", func(_ context.Context, t *jobkit.Task) error {
			if t.Attempt() <= t.Shard().Index {
				return fmt.Errorf("attempt %d", t.Attempt())
			}
			return nil
		}, jobkit.Shards(4), jobkit.Retries(2), jobkit.Backoff(time.Millisecond, time.Millisecond))
		c.Start("a", "b")
		run := c.Ended(c.Fire("job"))
		const good, bad = jobkit.OutcomeSucceeded, jobkit.OutcomeFailed
		assert.Equal(t, []outcomes{{good}, {bad, good}, {bad, bad, good}, {bad, bad, bad}}, pluck(run.Tasks, outcomesOf))
		assert.Equal(t, "1 of 4 shards failed; shard 3: attempt 3", run.Reason)
		assert.Equal(t, run.Reason, awaitEvent(c, jobkit.EventRunFailed).Message)
		assert.Len(t, c.Events(jobkit.EventRunFailed), 1)
	})
}

func TestBackoffDoublesWithJitter(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *cluster) {
		c.Handle("job", fail, jobkit.Shards(5), jobkit.Retries(6), jobkit.Backoff(time.Second, 10*time.Second))
		c.Start("a")
		id := c.Fire("job")
		waiting := awaitReason(c, id, "waiting to retry")
		assert.Equal(t, jobkit.StateRunning, waiting.State)
		var thirdStarts []time.Time
		for shard, task := range c.Ended(id).Tasks {
			require.Len(t, task.Attempts, 7)
			assert.Equal(t, waiting.Tasks[shard].RetryAt, task.Attempts[1].StartedAt)
			assert.Zero(t, task.RetryAt)
			for i, seconds := range []float64{1, 2, 4, 8, 10, 10} {
				wait := task.Attempts[i+1].StartedAt.Sub(task.Attempts[i].EndedAt).Seconds()
				assert.InEpsilon(t, seconds, wait, 0.25)
				assert.True(t, 1 <= wait && wait <= 10, "%v s is outside the bounds", wait)
			}
			thirdStarts = append(thirdStarts, task.Attempts[2].StartedAt)
		}
		assert.Greater(t, len(slices.Compact(thirdStarts)), 1, "the shards retry in step")
	})
}

func TestTheLatestAttemptsAreKept(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *cluster) {
		c.Handle("job", fail, jobkit.Retries(39), jobkit.Backoff(0, 0))
		c.Start("a")
		attempts := c.Ended(c.Fire("job")).Tasks[0].Attempts
		require.Len(t, attempts, 25)
		assert.Equal(t, 16, attempts[0].Number)
		assert.Equal(t, 40, attempts[24].Number)
	})
}

type fragileError struct{ text string }

func (e *fragileError) Error() string { return e.text }

func TestHowAHandlerFails(t *testing.T) {
	rows := map[string]struct {
		act      func() error
		attempts int
		want     string
	}{
		"error":      {func() error { return errBoom }, 2, "^boom$"},
		"no text":    {func() error { return errors.New("") }, 2, "no text"},
		"permanent":  {func() error { return fmt.Errorf("step: %w", jobkit.Permanent(errBoom)) }, 1, "^step: boom$"},
		"joined":     {func() error { return errors.Join(errBoom, jobkit.Permanent(errBoom)) }, 1, "boom"},
		"own cancel": {func() error { return context.Canceled }, 2, "context canceled"},
		"own cause":  {func() error { return jobkit.ErrShutdown }, 2, "shutting down"},
		"panic":      {func() error { panic("糟糕") }, 2, `(?s)^panic: 糟糕\n.*attempt_test.go`},
		"typed nil":  {func() error { return (*fragileError)(nil) }, 2, "nil pointer"},
		"goexit":     {func() error { runtime.Goexit(); return nil }, 2, "Goexit"},
	}
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		c.Config.Workers = 1 // which a handler that is not cleaned up after would keep
		c.Handle("job", func(_ context.Context, t *jobkit.Task) error { return rows[t.Params()].act() }, jobkit.Retries(1), jobkit.Backoff(0, 0))
		c.Start("a")
		for name, row := range rows {
			run := c.Ended(c.Fire("job", jobkit.WithParams(name)))
			assert.Equal(t, jobkit.StateFailed, run.State, name)
			assert.Equal(t, slices.Repeat(outcomes{jobkit.OutcomeFailed}, row.attempts), outcomesOf(run.Tasks[0]), name)
			assert.Regexp(t, row.want, run.Tasks[0].Attempts[0].Error, name)
			assert.NotContains(t, run.Reason, "\n", name)
		}
	})
}

func TestPermanent(t *testing.T) {
	assert.NoError(t, jobkit.Permanent(nil))
	assert.ErrorIs(t, jobkit.Permanent(errBoom), errBoom)
}

func TestOverlongOutputIsCut(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		c.Handle("job", func(_ context.Context, t *jobkit.Task) error {
			long := strings.Repeat("长", 100_000)
			t.SetResult(long)
			return errors.New(long)
		})
		c.Start("a")
		run := c.Ended(c.Fire("job"))
		requireCut(t, run.Tasks[0].Result, 4<<10)
		requireCut(t, run.Tasks[0].Attempts[0].Error, 8<<10)
		requireCut(t, run.Reason, 1<<10)
	})
}

func TestTimeoutFailsAnAttemptThatReturnsNil(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		g := newGate(t)
		c.Handle("job", g.handle, jobkit.Timeout(20*time.Millisecond), jobkit.Retries(1), jobkit.Backoff(0, 0))
		c.Start("a")
		id := c.Fire("job")
		for _, call := range g.take(2) {
			assert.ErrorIs(t, call.cause(t), jobkit.ErrTimeout)
			assert.ErrorIs(t, call.ctx.Err(), context.DeadlineExceeded)
		}
		run := c.Ended(id)
		assert.Equal(t, jobkit.StateFailed, run.State)
		assert.Equal(t, "timed out after 20ms", run.Reason)
		assert.Equal(t, outcomes{jobkit.OutcomeTimedOut, jobkit.OutcomeTimedOut}, outcomesOf(run.Tasks[0]))
		awaitEvent(c, jobkit.EventRunFailed)
		assert.Len(t, c.Events(jobkit.EventTaskTimedOut), 2)
	})
}

func TestATimeoutOutranksALatePermanentError(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *cluster) {
		c.Handle("job", func(ctx context.Context, t *jobkit.Task) error {
			if t.Attempt() == 1 {
				<-ctx.Done()
			}
			return jobkit.Permanent(errBoom)
		}, jobkit.Timeout(time.Second), jobkit.Retries(5))
		c.Start("a")
		task := c.Ended(c.Fire("job")).Tasks[0]
		assert.Equal(t, outcomes{jobkit.OutcomeTimedOut, jobkit.OutcomeFailed}, outcomesOf(task))
		assert.Equal(t, "timed out after 1s: boom", task.Attempts[0].Error)
	})
}

func TestAStuckHandlerIsReportedUntilItReturns(t *testing.T) {
	for _, shards := range []int{1, 2} {
		t.Run(fmt.Sprint(shards), func(t *testing.T) {
			inFakeTime(t, func(t *testing.T, c *cluster) {
				g := newDeafGate(t)
				c.Handle("job", g.handle, jobkit.Shards(shards), jobkit.Timeout(time.Second))
				c.Start("a")
				id := c.Fire("job")
				calls := g.take(shards)
				start, stuck := time.Now(), calls[0]
				for _, call := range calls[1:] {
					call.end(nil)
				}
				task := func() jobkit.TaskInfo { return c.Record(id).Tasks[stuck.Shard().Index] }
				assert.Equal(t, jobkit.StateFailed, c.Ended(id).State)
				assert.False(t, task().Stuck)

				event := awaitEvent(c, jobkit.EventTaskStuck)
				assert.Equal(t, jobkit.Event{
					Kind: jobkit.EventTaskStuck, Time: start.Add(6 * time.Second), Job: "job", RunID: id, Shard: stuck.Shard().Index, Peer: "a", Message: event.Message,
				}, event)
				assert.True(t, task().Stuck)
				assert.Zero(t, task().Attempts[0].EndedAt)
				assert.Contains(t, c.Job("job").Problem, "stuck")
				assert.Equal(t, 1, c.Job("job").OpenRuns)

				next := awaitReason(c, c.Fire("job"), "earlier run").ID
				stuck.end(nil)
				for _, call := range g.take(shards) {
					call.end(nil)
				}
				c.Ended(next)
				assert.False(t, task().Stuck)
				assert.NotZero(t, task().Attempts[0].EndedAt)
				assert.Equal(t, jobkit.StateFailed, c.Record(id).State, "a late report changes no final state")
				assert.Empty(t, c.Job("job").Problem)
			})
		})
	}
}

func TestMiddleware(t *testing.T) {
	mark := func(name string) jobkit.Middleware {
		return func(next jobkit.HandlerFunc) jobkit.HandlerFunc {
			return func(ctx context.Context, t *jobkit.Task) error {
				if t.Params() == name {
					panic(name)
				}
				return fmt.Errorf("%s(%w)", name, next(ctx, t))
			}
		}
	}
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		c.Config.Middleware = []jobkit.Middleware{mark("outer"), mark("inner")}
		c.Handle("job", fail)
		c.Start("a")
		require.NoError(t, c.Define(t.Context(), "defined", "job"))
		assert.Equal(t, "outer(inner(boom))", c.Ended(c.Fire("job")).Reason)
		assert.Equal(t, "outer(inner(boom))", c.Ended(c.Fire("defined")).Reason)
		assert.Equal(t, "panic: inner", c.Ended(c.Fire("job", jobkit.WithParams("inner"))).Reason)
	})
}
