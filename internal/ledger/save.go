package ledger

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// Save adds the job's changes to c, on the condition that nobody else has changed the job.
// If c is then not applied, the Job must be loaded again.
func (j *Job) Save(c *Change) Need {
	j.saveRuns(c)
	j.saveTrouble(c)
	need := j.saveWake(c)
	if j.definitionDirty {
		j.saveDefinition(c)
	}
	if !j.dirty {
		return need
	}
	if !c.Unchecked {
		c.Batch.Expect(standingTable, j.Name, j.version)
	}
	if j.Exists || j.wake != 0 {
		j.version = c.version
		c.Batch.Put(standingTable, j.Name, j.Standing.encode(&c.scratch, j.runs))
	} else {
		j.version = ""
		c.Batch.Delete(standingTable, j.Name)
	}
	j.dirty = false
	c.records++
	return need
}

func (j *Job) saveDefinition(c *Change) {
	switch {
	case !j.Exists:
		c.Batch.Delete(definitionTable, j.Name)
		c.Batch.Remove(nameIndex, j.Name)
	default:
		record := j.Definition.encode(&c.scratch)
		c.Batch.Put(definitionTable, j.Name, record)
		c.size += len(record)
		if !j.named {
			c.Batch.Insert(nameIndex, j.Name)
		}
	}
	j.named, j.definitionDirty, j.dirty = j.Exists, false, true
}

func (j *Job) saveRuns(c *Change) {
	saved := 0
	for _, r := range j.runs {
		if r.State.Final() && r.held == 0 {
			size := r.size()
			c.bytes += size - r.bytes
			r.bytes, r.listed, r.dirty = size, false, true
			j.untrimmed++
		}
		if r.dirty || len(r.dirtyTasks) > 0 {
			c.saveRun(r)
			j.dirty = true
			saved++
		}
	}
	c.records += max(saved-1, 0)
	j.runs = slices.DeleteFunc(j.runs, func(r *Run) bool { return !r.listed })
	// Trimming a tenth at a time costs a tenth as much as trimming after each run.
	if c.World != nil && j.untrimmed >= max(c.ledger.Retention.Runs/10, 1) {
		c.Trims, j.untrimmed, j.dirty = append(c.Trims, j.Name), 0, true
	}
}

func (c *Change) saveRun(r *Run) {
	for _, shard := range r.dirtyTasks {
		r.Tasks[shard].dirty = false
		r.Tasks[shard].encode(&c.scratch)
		c.size += len(c.scratch)
		c.Batch.Put(taskTable(r.ID), strconv.Itoa(shard), c.scratch.take())
	}
	r.dirtyTasks = r.dirtyTasks[:0]
	if !r.dirty {
		return
	}
	r.unusual = r.unusual || (r.State != Succeeded && (r.State != Running || r.held == 0))
	record := r.encode(&c.scratch)
	c.Batch.Put(runTable, r.ID, record)
	c.size += len(record)
	if r.fresh {
		c.Batch.Insert(timelineIndex, r.timelineMember())
		c.Batch.Scatter(historyIndex(JobOf(r.ID)), r.historyMember())
	}
	if r.unusual && !r.indexedUnusual {
		c.Batch.Insert(unusualIndex, r.timelineMember())
	}
	r.dirty, r.fresh, r.indexedUnusual = false, false, r.unusual
}

// saveWake keeps the job's entry in the due index no later than the job needs a leader.
// While a job stays in the leader's memory its entry is left in the past, which saves a write for every run.
func (j *Job) saveWake(c *Change) Need {
	wake := earliest(j.timer, j.expiry(c))
	if j.ticking() {
		wake = earliest(wake, j.dueAt())
	}
	if j.unfinished {
		wake = c.now
	}
	busy := c.World == nil || j.tickets > 0 || j.waiting != NoObstacle || j.Plan.Err != nil
	need := Need{Waiting: j.waiting, Resident: busy || (wake != 0 && wake <= c.Horizon)}
	if wake != 0 {
		need.Wake = time.UnixMilli(wake)
	}
	if busy {
		wake = c.now
	}
	if wake == j.wake || (need.Resident && j.wake != 0 && j.wake < wake) {
		return need
	}
	if j.wake != 0 {
		c.Batch.Remove(dueIndex, ascending(j.wake)+j.Name)
	}
	if wake != 0 {
		c.Batch.Insert(dueIndex, ascending(wake)+j.Name)
	}
	j.wake, j.dirty = wake, true
	return need
}

func (j *Job) saveTrouble(c *Change) {
	if c.World == nil && j.Exists {
		return // only the leader knows enough, and it looks next
	}
	trouble := j.trouble(c)
	switch trouble {
	case j.Trouble:
		return
	case "":
		c.Batch.Remove(troubleIndex, j.Name)
	default:
		c.Batch.Insert(troubleIndex, j.Name)
	}
	if trouble != "" && j.Plan.Err != nil {
		c.Events = append(c.Events, Event{Kind: EventJobBroken, Job: j.Name, Message: trouble})
	}
	j.Trouble, j.dirty = trouble, true
}

func (j *Job) trouble(c *Change) string {
	if !j.Exists {
		return ""
	}
	if j.Plan.Err != nil {
		return Cut("its options cannot be followed: "+j.Plan.Err.Error(), maxReasonBytes)
	}
	for _, r := range j.runs {
		// A stuck task is never Running, so a run whose tickets are all awaited has none.
		if r.held > 0 && (r.State.Final() || r.Reason != "" || r.held != r.unfinished) &&
			slices.ContainsFunc(r.Tasks, func(t Task) bool { return t.Stuck }) {
			return "a handler of run " + r.ID + " is stuck"
		}
	}
	switch {
	case j.Handler != "" && len(c.World.Homes(j, "")) == 0:
		return "no live peer has the handler " + strconv.Quote(j.Handler)
	case j.waiting == NoPeer:
		return "a run is waiting for a live peer that can take it"
	case j.Dormant || j.Paused:
		return ""
	}
	switch outcomes := strings.TrimRight(j.Outcomes, string([]byte{byte(Skipped), byte(Canceled)})); {
	case strings.HasSuffix(outcomes, string(rune(Failed))):
		return "its latest run failed"
	case strings.HasSuffix(outcomes, string(rune(Missed))) && len(j.runs) == 0:
		return "its latest tick was missed"
	}
	return ""
}

// Flag lists a Broken job among those that need attention.
func (j *Job) Flag(c *Change) {
	c.Batch.Insert(troubleIndex, j.Name)
	c.Events = append(c.Events, Event{Kind: EventJobBroken, Job: j.Name, Message: j.Broken.Error()})
}
