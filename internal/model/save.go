package model

// save adds every record of the job that differs from the stored one to the effects.
func (j *Job) save(c *Change) {
	written := len(c.Runs) + len(c.Tasks) + len(c.Steps)
	for _, r := range j.parked {
		if j.FindRun(r.ID) == nil {
			c.saveRun(r)
			j.forgetUnlessFront(SuffixOf(r.ID))
		}
	}
	j.parked = nil
	for _, r := range j.Window {
		c.saveRun(r)
	}
	j.removeFromWindow(func(r *Run) bool { return !r.Listed })
	for kind := range j.Lines {
		j.Lines[kind].forgetShelved(keptSlots)
	}
	if !j.unfinished {
		j.forgetFetched()
	}

	write := JobWrite{Job: j, Was: j.stored.state.Indexing(), Existed: j.stored.exists, PlacesChanged: j.placesChanged}
	write.DefinitionChanged = j.Exists != j.stored.exists || j.Definition != j.stored.definition || j.rewrite
	if written == len(c.Runs)+len(c.Tasks)+len(c.Steps) && !write.DefinitionChanged && !j.listsChanged && !j.placesChanged && !j.stateChanged() {
		return
	}
	if j.Revision = c.Revision; j.Vanishes() {
		j.Revision = ""
	}
	if c.payForJob(j); write.DefinitionChanged {
		c.Budget.spend(1, len(j.Declared)+len(j.Override))
		c.Redefined = append(c.Redefined, j.Name)
	}
	c.Jobs = append(c.Jobs, write)
	j.stored.exists, j.stored.definition, j.stored.state = j.Exists, j.Definition, j.JobState
	j.listsChanged, j.placesChanged, j.rewrite = false, false, false
}

func (j *Job) stateChanged() bool {
	// Sorting a record of the first release is worth a write only if it has open runs, which need not be read again.
	unchanged := j.stored.state
	if !unchanged.Sorted && j.OpenRuns() == 0 {
		unchanged.Sorted, unchanged.Latest, unchanged.LatestAt = true, j.Latest, j.LatestAt
	}
	return j.JobState != unchanged
}

// Vanishes reports whether nothing is left of the job, so that its state record is deleted.
func (j *Job) Vanishes() bool { return !j.Exists && j.Wake == 0 }

// RewritePlaces has the record of the job's places in limits written again, in case it is wrong.
func (j *Job) RewritePlaces() { j.placesChanged = true }

// closeEnded takes the runs that have ended, and whose handlers have all returned, off the list of open runs.
func (j *Job) closeEnded(c *Change) {
	for _, r := range j.Window {
		if r.Listed && r.State.Final() && r.tickets == 0 {
			c.close(r)
			if r.Pipeline == "" { // a step is trimmed with its pipeline's run
				j.Untrimmed++
			}
		}
	}
}

func (c *Change) close(r *Run) {
	size := r.size()
	c.Totals.Bytes += size - r.Bytes
	r.Bytes, r.Listed = size, false
}

func (c *Change) saveRun(r *Run) {
	loneTaskChanged := r.Total == 1 && len(r.changedTasks) > 0
	for _, index := range r.changedTasks {
		t := r.Tasks[index]
		if t.changed = false; r.Total > 1 {
			c.Tasks = append(c.Tasks, TaskWrite{r.ID, index, t})
			r.dropIfDone(index)
		}
	}
	r.changedTasks = r.changedTasks[:0]
	if r.Flow != nil {
		r.Flow.save(c, r.ID)
	}
	if r.RunState == r.stored && !loneTaskChanged {
		return
	}
	// A run that starts at once and succeeds stays out of the index of unusual runs: while it is open, its tickets lead to it.
	r.Unusual = !r.OnlyWaiting() && (r.Unusual || (r.State != Succeeded && (r.State != Running || r.tickets == 0)))
	c.Totals.count(r.stored, -1)
	c.Totals.count(r.RunState, 1)
	c.payFor(r)
	c.Runs = append(c.Runs, RunWrite{r, r.stored})
	r.stored = r.RunState
}

// nextWake returns when the job next has something to do, or 0.
func (j *Job) nextWake(c *Change) int64 {
	if j.unfinished {
		return c.Now
	}
	wake := earliest(earliest(j.timer, j.expiry(c)), j.alertTime())
	if j.ticking(c) {
		wake = earliest(wake, j.dueAt())
	}
	return wake
}

// Need says what a job that was just advanced needs of the leader.
type Need struct {
	// Wake is when to advance it again, or 0.
	Wake int64
	// Obstacle is what it waits for, and should be advanced as soon as that changes.
	Obstacle Obstacle
	// WaitingRuns counts the runs that the obstacle keeps from starting.
	WaitingRuns int
	// Resident says that it must stay in memory. Otherwise the scan finds it again in time.
	Resident bool
	// Unfinished says that it has more to do at once, which did not fit in the budget or has yet to be read.
	Unfinished bool
}

// setWake keeps the job's entry in the index of due jobs no later than the job needs a leader.
// While a job stays in the leader's memory its entry is left in the past, which saves a write for every run.
func (j *Job) setWake(c *LeaderChange) Need {
	need := Need{Wake: j.nextWake(c.Change), Obstacle: j.obstacle, Unfinished: j.unfinished}
	busy := j.tickets > 0 || j.obstacle.kind.needsLeader() || j.Plan.Err != nil || j.newer != ""
	// A pipeline's run holds no ticket, and waits for notes. Keeping it saves reading its steps for each of them.
	for _, r := range j.Window {
		busy = busy || (r.Listed && r.Flow != nil)
	}
	need.Resident = busy || (need.Wake != 0 && need.Wake <= c.Horizon)
	wake := need.Wake
	if busy {
		wake = c.Now
	}
	if !need.Resident || j.Wake == 0 || wake < j.Wake {
		j.Wake = wake
	}
	if j.obstacle.kind == LimitFull {
		need.WaitingRuns = j.Queued + j.Backfills
		for _, r := range j.Window {
			if r.State == Queued || (r.State == Running && r.unfinished > r.tickets) {
				need.WaitingRuns++
			}
		}
	}
	return need
}
