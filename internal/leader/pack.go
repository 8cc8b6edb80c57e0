package leader

import "github.com/x/jobkit/internal/model"

// packedJob is the part of an entry that holds its job between two steps, if that is at rest.
// Packing saves time as well as memory: the few Jobs that every step uses again stay in the processor's cache.
type packedJob struct {
	// packed has the job if isPacked is set. Otherwise it is nil, or memory for the next time.
	packed   *model.Packed
	isPacked bool
}

// tickDueAt is [model.Job.TickDueAt], or 0 if the job has yet to be read.
func (e *entry) tickDueAt() int64 {
	switch {
	case e.isPacked:
		return e.packed.TickDueAt
	case e.job != nil:
		return e.job.TickDueAt()
	}
	return 0
}

// pack packs those jobs of an encoded step that stay in memory and are at rest. If the step then fails, abandon drops them.
func (t *term) pack(s *step) {
	for i := range s.visits {
		e := s.visits[i].entry
		if j := e.job; s.visits[i].need.Resident && j.AtRest() {
			if e.packed == nil {
				e.packed = new(model.Packed)
			}
			j.Pack(e.packed)
			e.isPacked = true
			t.release(e)
		}
	}
}

// release takes the Job from an entry, for another to use.
func (t *term) release(e *entry) {
	if e.job != nil && len(t.freeJobs) < maxBatch {
		e.job.Clear()
		t.freeJobs = append(t.freeJobs, e.job)
	}
	e.job, e.countedJob = nil, nil
}

// unpack gives an entry its Job back, if that is packed.
func (t *term) unpack(e *entry) {
	if !e.isPacked {
		return
	}
	j := t.freeJob()
	e.packed.Unpack(e.name, j)
	e.job, e.countedJob, e.isPacked = j, j, false
}

func (t *term) freeJob() *model.Job {
	last := len(t.freeJobs) - 1
	if last < 0 {
		return new(model.Job)
	}
	j := t.freeJobs[last]
	t.freeJobs[last], t.freeJobs = nil, t.freeJobs[:last]
	return j
}
