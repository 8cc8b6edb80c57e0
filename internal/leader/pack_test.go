package leader

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/x/jobkit/internal/ledger"
	"github.com/x/jobkit/internal/model"
)

func TestLagCountsTheTicksOfPackedJobs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		term := term{Leader: new(Leader)}
		term.Ledger = new(ledger.Ledger)
		e := &entry{job: &model.Job{Exists: true, Plan: new(model.Plan), JobState: model.JobState{Next: time.Now().Add(-time.Minute).UnixMilli()}}}
		term.pack(&step{visits: []visit{{entry: e, need: model.Need{Resident: true}}}})
		require.True(t, e.isPacked)
		e.dueSince = time.Now()
		term.queues.push(due, e)
		assert.Equal(t, time.Minute, term.lag())
	})
}

func TestReleasedJobsAreBlankAndBounded(t *testing.T) {
	var term term
	for range maxBatch + 1 {
		term.release(&entry{job: &model.Job{Name: "job", Window: make([]*model.Run, 100)}})
	}
	assert.Len(t, term.freeJobs, maxBatch)
	assert.Equal(t, new(model.Job), term.freeJob())
}
