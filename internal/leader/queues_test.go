package leader

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/x/jobkit/internal/model"
)

func named(name string) *entry {
	e := new(entry)
	e.name = name
	return e
}

// fill puts n new jobs in a queue. Their names are the prefix and a number from 0.
func fill(qs *queues, q queue, prefix string, n int) (entries []*entry) {
	for i := range n {
		entries = append(entries, named(prefix+strconv.Itoa(i)))
		qs.push(q, entries[i])
	}
	return entries
}

func namesOf(entries []*entry) string {
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.name
	}
	return strings.Join(names, " ")
}

func contents(qs *queues, q queue) string {
	entries := make([]*entry, qs.len(q))
	for i := range entries {
		entries[i] = qs.at(q, i)
	}
	return namesOf(entries)
}

// byPrefix counts a batch's jobs by the first letter of their names.
func byPrefix(b *batch) map[string]int {
	counts := map[string]int{}
	for _, e := range b.entries {
		counts[e.name[:1]]++
	}
	return counts
}

func TestGatherSharesABatchAmongTheQueues(t *testing.T) {
	type waiting struct{ noRoom, urgent, due, unfinished, upcoming, redeclared int }
	for name, row := range map[string]struct {
		waiting
		situation
		want map[string]int
	}{
		"due jobs wait for free workers": {
			waiting{due: 50}, situation{freeWorkers: 7, allWorkers: 10}, map[string]int{"d": 7},
		},
		"but not for long": {
			waiting{due: 50}, situation{allWorkers: 10, ticksOverdue: true}, map[string]int{"d": 50},
		},
		"unless the app is at full speed": {
			waiting{due: 50}, situation{freeWorkers: 3, allWorkers: 10, ticksOverdue: true, saturated: true}, map[string]int{"d": 3},
		},
		"with no peer there is nothing to wait for": {
			waiting{due: 50}, situation{}, map[string]int{"d": 50},
		},
		"a flood of triggers leaves a quarter for the ticks": {
			waiting{urgent: 500, due: 500}, situation{freeWorkers: 1000, allWorkers: 1000}, map[string]int{"d": 25, "u": 75},
		},
		"jobs that have waited for a worker go before new ticks": {
			waiting{noRoom: 5, due: 5}, situation{freeWorkers: 2, allWorkers: 10, roomChanged: true}, map[string]int{"n": 2},
		},
		"they are not tried while no worker has come free": {
			waiting{noRoom: 5}, situation{freeWorkers: 2, allWorkers: 10}, map[string]int{},
		},
		"work that can wait keeps a tenth each under any load": {
			waiting{urgent: 500, unfinished: 10, upcoming: 500, redeclared: 500}, situation{}, map[string]int{"u": 70, "f": 10, "p": 10, "r": 10},
		},
		"and has the whole batch when there is no other": {
			waiting{upcoming: 500}, situation{}, map[string]int{"p": 100},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var qs queues
			fill(&qs, noRoom, "n", row.noRoom)
			fill(&qs, urgent, "u", row.urgent)
			fill(&qs, due, "d", row.due)
			fill(&qs, unfinished, "f", row.unfinished)
			fill(&qs, upcoming, "p", row.upcoming)
			fill(&qs, redeclared, "r", row.redeclared)
			row.limit = 100
			assert.Equal(t, row.want, byPrefix(qs.gather(row.situation)))
		})
	}
}

func TestGatherCountsOnTheWorkersThatReportsFree(t *testing.T) {
	var qs queues
	fill(&qs, noRoom, "n", 5)
	fill(&qs, urgent, "u", 1)[0].results.inputs = make([]model.Input, 3)
	assert.Equal(t, "n0 n1 n2 u0", namesOf(qs.gather(situation{limit: 100, allWorkers: 10}).entries))
}

func TestAtFullSpeedOnlyADueJobFiresATick(t *testing.T) {
	var qs queues
	reporting, ticking := fill(&qs, urgent, "u", 1)[0], fill(&qs, due, "d", 1)[0]
	qs.gather(situation{limit: 100, freeWorkers: 10, allWorkers: 10, saturated: true})
	assert.Equal(t, []int{0, 1}, []int{reporting.ticks, ticking.ticks})
}

func TestAJobThatIsToBeLeftAloneIsPostponed(t *testing.T) {
	var qs queues
	now := time.Now()
	fill(&qs, urgent, "u", 3)[1].leaveAloneUntil = now.Add(time.Second)
	b := qs.gather(situation{now: now, limit: 100})
	assert.Equal(t, "u0 u2", namesOf(b.entries))
	assert.Equal(t, "u1", namesOf(b.postponed))
}

func TestAJobThatWasNotServedGoesBackToEveryQueueThatItWasIn(t *testing.T) {
	var qs queues
	jobs := fill(&qs, urgent, "u", 12)
	qs.push(redeclared, jobs[1])
	b := qs.gather(situation{limit: 10})
	assert.Len(t, b.entries, 9, "a job is in a batch once")
	qs.putBack(b.entries[:2], (*queues).pushFront)
	assert.Equal(t, "u0 u1 u9 u10 u11", contents(&qs, urgent))
	assert.Equal(t, "u1", contents(&qs, redeclared))
}

func TestJobsKeepTheirPlacesForAWorkerUnlessTheyGotOne(t *testing.T) {
	var qs queues
	fill(&qs, noRoom, "later", 1)
	qs.waitAgain([]roomTry{
		{named("served"), served, true},
		{named("pinned"), unsuited, true},
		{named("finished"), served, false},
		{named("alsoPinned"), unsuited, true},
		{named("outrun"), outrun, true},
	}, 1)
	assert.Equal(t, "pinned outrun later0 alsoPinned served", contents(&qs, noRoom))

	b := qs.gather(situation{limit: 100, freeWorkers: 1, allWorkers: 10, roomChanged: true})
	assert.Equal(t, "pinned outrun", namesOf(b.entries), "the one free worker may not suit the first")
}
