package xxljob_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/x/jobkit"
	"github.com/x/jobkit/jobkittest"
	"github.com/x/jobkit/xxljob"
)

// picks runs a job n times on the executors with the given letters, or on those registered for "",
// and returns the letters of those that ran it. Each run has an Admin of its own, as on another replica.
func picks(r *rig, all []*fake, name, route, letters string, n int) (chosen string) {
	job := xxljob.Job{Group: group, Handler: "quick", Route: route, ID: 5}
	for _, letter := range letters {
		job.Addresses = append(job.Addresses, all[letter-'a'].address)
	}
	for range n {
		admin, err := xxljob.New(r.config)
		require.NoError(r.t, err)
		handler, err := admin.Handler(job)
		require.NoError(r.t, err)
		out := jobkittest.Call(r.t.Context(), handler, jobkittest.Input{Job: name})
		if out.Err != nil {
			chosen += "-"
			continue
		}
		chosen += string(rune('a' + slices.IndexFunc(all, func(f *fake) bool { return strings.Contains(out.Logs[0].Text, f.address+" ") })))
	}
	return chosen
}

func TestRoutes(t *testing.T) {
	r := newRig(t)
	all := r.fakes(3)
	of := func(route, letters string, n int) string { return picks(r, all, route, route, letters, n) }

	assert.Equal(t, "aa", picks(r, all, "job", "", "", 2), "the default is FIRST")
	assert.Equal(t, "cc", of("last", "", 2))
	assert.Equal(t, "bb", of("FIRST", "bca", 2), "typed addresses keep their order")
	assert.Contains(t, "abcabcabc", of("ROUND", "", 6))

	random := of("RANDOM", "ab", 60)
	assert.Contains(t, random, "aa")
	assert.Contains(t, random, "bb")

	// The two differ when c joins: it has waited longest, and its count starts level with that of b.
	for route, want := range map[string]string{"LEAST_RECENTLY_USED": "cbac", "LEAST_FREQUENTLY_USED": "bcab"} {
		assert.Equal(t, "aba", of(route, "ab", 3))
		assert.Equal(t, want, of(route, "", 4), route)
	}

	homes, without := "", ""
	for i := range 25 {
		homes += picks(r, all, fmt.Sprint(i), "consistent hash", "", 1)
		without += picks(r, all, fmt.Sprint(i), "CONSISTENT_HASH", "ca", 1)
	}
	assert.NotEqual(t, strings.Repeat(homes[:1], 25), homes)
	assert.Regexp(t, "^"+strings.ReplaceAll(homes, "b", "[ac]")+"$", without, "only the jobs of the executor that left move")

	all[0].die()
	all[1].act("run", sent{JobID: 5, LogID: 1})
	assert.Equal(t, "-", of("FIRST", "", 1))
	assert.Equal(t, "cc", of("BUSYOVER", "", 2))
	assert.Equal(t, "-", of("BUSYOVER", "ab", 1))
	all[1].finish(sent{JobID: 5, LogID: 1}, 200, "")
	assert.Equal(t, "bb", of("FAILOVER", "", 2))
	assert.Equal(t, "-", of("FAILOVER", "a", 1))
}

func TestABroadcastHasAShardForEachExecutor(t *testing.T) {
	r := newRig(t)
	all := r.fakes(3)
	r.Start("a", "b")
	r.define("job", xxljob.Job{Handler: "manual", Route: "SHARDING_BROADCAST"}, jobkit.Retries(1))
	id := r.Fire("job")
	var runs []sent
	for i, f := range all {
		runs = append(runs, f.started(1))
		assert.Equal(t, []int{i, 3}, []int{runs[i].Index, runs[i].Total})
	}
	all[0].finish(runs[0], 200, "zero")
	all[1].finish(runs[1], 500, "")
	all[2].finish(runs[2], 200, "two")
	retry := all[1].started(2)
	assert.Equal(t, []int{1, 3}, []int{retry.Index, retry.Total})
	all[1].finish(retry, 200, "one")

	var results []string
	for _, task := range r.succeeds(id).Tasks {
		results = append(results, task.Result)
	}
	assert.Equal(t, []string{"broadcast to 3 executors", "zero", "one", "two"}, results)

	r.define("job", xxljob.Job{Handler: "manual", Route: "SHARDING_BROADCAST"}, jobkit.Shards(2))
	assert.Contains(t, r.fails(r.Fire("job")), "makes its own shards")
}

func TestTheShardOfADeadExecutorMoves(t *testing.T) {
	r := newRig(t, lostSoon)
	all := r.fakes(3)
	r.Start("a")
	r.define("job", xxljob.Job{Handler: "manual", Route: "SHARDING_BROADCAST", Addresses: []string{all[0].address, all[1].address, all[2].address}})
	// One dies before its shard starts, and one after. The last has to run the three shards one by one.
	all[2].die()
	id := r.Fire("job")
	all[1].started(1)
	all[0].started(1)
	all[1].die()
	var shards []int
	for n := 1; n <= 3; n++ {
		run := all[0].started(n)
		assert.Equal(t, 3, run.Total)
		shards = append(shards, run.Index)
		all[0].finish(run, 200, "")
	}
	r.succeeds(id)
	assert.ElementsMatch(t, []int{0, 1, 2}, shards)
	assert.Empty(t, all[0].got("kill"))
}

func TestAShardMovesOnlySoOften(t *testing.T) {
	r := newRig(t, func(r *rig) { r.config.LostAfter = soon / 2 })
	f := r.newFake()
	f.answer("run", ok) // and forgets it, as an executor does that the job crashes
	r.Start("a")
	r.define("job", xxljob.Job{Handler: "manual", Route: "SHARDING_BROADCAST", Addresses: []string{f.address}})
	assert.Contains(t, r.fails(r.Fire("job")), "the execution is lost")
	assert.Len(t, f.got("run"), 3)
}

func TestAJobsOwnShardsReachTheExecutors(t *testing.T) {
	r := newRig(t)
	both := r.fakes(2)
	handler, err := r.admin.Handler(xxljob.Job{Group: group, Handler: "quick", Route: "ROUND"})
	require.NoError(t, err)
	r.Handle("job", handler, jobkit.Shards(4))
	r.Start("a")
	r.succeeds(r.Fire("job"))
	var shards []string
	for _, f := range both {
		assert.Len(t, f.got("run"), 2)
		for _, run := range f.got("run") {
			shards = append(shards, fmt.Sprint(run.Index, "/", run.Total))
		}
	}
	assert.ElementsMatch(t, []string{"0/4", "1/4", "2/4", "3/4"}, shards)
}

func TestATaskThatLosesTheRaceForItsExecutorIsRoutedOnlyOnce(t *testing.T) {
	r := newRig(t)
	f := r.fake()
	var asked atomic.Int64
	awaitAsked := func(times int64) {
		assert.Eventually(t, func() bool { return asked.Load() >= times }, time.Minute, time.Millisecond)
	}
	f.change(func() {
		// Both tasks are told that it is idle, and the winner keeps it until the loser has asked again.
		f.instead["idleBeat"] = func(w http.ResponseWriter, _ sent) {
			asked.Add(1)
			awaitAsked(2)
			fmt.Fprint(w, ok)
		}
		f.instead["run"] = func(w http.ResponseWriter, body sent) {
			awaitAsked(3)
			fmt.Fprint(w, f.act("run", body))
		}
	})
	handler, err := r.admin.Handler(xxljob.Job{Group: group, Handler: "quick", Route: "ROUND"})
	require.NoError(t, err)
	r.Handle("job", handler, jobkit.Shards(2))
	r.Start("a")
	r.succeeds(r.Fire("job"))

	counters := r.config.Redis.Keys(t.Context(), "*round:job").Val()
	require.Len(t, counters, 1)
	assert.Equal(t, "2", r.config.Redis.Get(t.Context(), counters[0]).Val(), "turns taken")
}
