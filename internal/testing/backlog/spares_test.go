package backlog

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/x/jobkit"
)

func TestAJobThatIsTriggeredAgainIsNotReadAgain(t *testing.T) {
	inFakeTime(t, func(t *testing.T, a *app) {
		a.Start("a")
		a.Job(quick)
		readForATrigger := func() int {
			a.engine.take()
			a.awaitSuccess(a.Fire(quick))
			return a.engine.take().read
		}
		time.Sleep(100 * ms)
		first := readForATrigger()
		time.Sleep(100 * ms)
		assert.Less(t, readForATrigger(), first)
	})
}

// The leader keeps a limited number of triggered jobs. One that has to make room may be in the very step that needs the room.
func TestMoreJobsAreTriggeredThanTheLeaderKeeps(t *testing.T) {
	inFakeTime(t, func(t *testing.T, a *app) {
		const kept, more = 1024, 50
		jobs := a.defineMany(kept+more, quick, allowOverlap)
		a.Start("a")
		a.awaitInbox()
		var ids []jobkit.RunID
		trigger := func(jobs []string) {
			for _, job := range jobs {
				ids = append(ids, a.triggerMany(job, 1, after(time.Minute))...)
			}
		}
		trigger(jobs[:kept])
		a.awaitInbox()
		a.setRoundTrip(10 * ms) // so that the leader reads the following triggers together
		trigger(jobs[kept:])
		trigger(jobs[:more])
		a.awaitInbox()
		a.setRoundTrip(0)
		a.assertEachRunsOnce(ids)
		a.assertElections(1)
	})
}
