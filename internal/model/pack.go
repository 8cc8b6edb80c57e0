package model

// Packed is a job at rest, in a fifth of the memory that a Job and its run take. Between two steps most jobs are at rest:
// they wait for their next tick, and perhaps for the report on their last. The leader keeps those packed, and unpacks
// each into a Job that another has just left.
type Packed struct {
	// TickDueAt is what [Job.TickDueAt] returned.
	TickDueAt int64

	definition Definition
	state      JobState
	plan       *Plan
	// declaredBy and handledBy are those of leaderNotes. The other notes are made anew in every step.
	declaredBy string
	handledBy  *Catalog
	// run has no ID if the job has no open run.
	run plainRun
}

// plainRun is a tick's run whose one task has been offered for the first time, and to which nothing else has happened.
type plainRun struct {
	id                        string
	order, scheduled, started int64
	peer                      Peer
}

func plainRunOf(r *Run) plainRun {
	return plainRun{r.ID, r.Order, r.Scheduled, r.Started, Peer{r.Tasks[0].Peer, r.Tasks[0].PeerName}}
}

func (p *plainRun) state(plan *Plan) RunState {
	return RunState{State: Running, Listed: true, Admitted: true, Order: p.order, Scheduled: p.scheduled, Started: p.started, Total: 1, Params: plan.Params}
}

// isPlain reports whether a plainRun says all about r. A tick's run has no Origin, and the rest of a task comes from its attempts.
func (r *Run) isPlain(plan *Plan) bool {
	if r.Cause != ByTick || r.Total != 1 || r.Tail != "" {
		return false
	}
	t, plain := r.Tasks[0], plainRunOf(r)
	firstOffer := t.Serial == 1 && t.Starts == 0 && !t.Stuck
	return r.RunState == plain.state(plan) && firstOffer && len(t.Home)+len(t.Param)+len(t.Limits)+len(t.Tail) == 0
}

// AtRest reports whether a job that has just been advanced, and that is not broken, can be packed.
func (j *Job) AtRest() bool {
	switch {
	case !j.Exists || j.newer != "" || j.unfinished:
		return false
	case j.Lines[QueueLine].earliest() != 0 || j.Lines[DelayedLine].earliest() != 0:
		return false
	}
	return len(j.Window) == 0 || (len(j.Window) == 1 && j.Window[0].isPlain(j.Plan))
}

// Pack copies a job that is at rest into p.
func (j *Job) Pack(p *Packed) {
	p.TickDueAt, p.definition, p.state, p.plan = j.TickDueAt(), j.Definition, j.JobState, j.Plan
	p.declaredBy, p.handledBy, p.run = j.declaredBy, j.handledBy, plainRun{}
	if len(j.Window) > 0 {
		p.run = plainRunOf(j.Window[0])
	}
}

// Clear makes a job blank, so that another can have its memory. Nothing may point to it, or to its runs, any more.
func (j *Job) Clear() {
	memory := j.runMemory
	if memory != nil && !j.runMemoryFree {
		*memory = loneRun{}
	}
	*j = Job{}
	j.runMemory, j.runMemoryFree = memory, memory != nil
}

// Unpack fills in a blank job, as loading the one that was packed would.
func (p *Packed) Unpack(name string, j *Job) {
	if j.runMemory == nil {
		j.runMemory, j.runMemoryFree = new(loneRun), true
	}
	j.Name, j.Exists, j.Definition, j.JobState, j.Plan = name, true, p.definition, p.state, p.plan
	j.declaredBy, j.handledBy, j.counted = p.declaredBy, p.handledBy, true
	if j.MarkStored(); p.run.id == "" {
		return
	}
	r := j.blankRun()
	r.ID, r.Cause, r.RunState = p.run.id, ByTick, p.run.state(p.plan)
	r.MarkStored()
	t := r.useLoneTask()
	t.State, t.Serial, t.Peer, t.PeerName = Running, 1, p.run.peer.ID, p.run.peer.Name
	r.tasksRead, r.unfinished, r.tickets = 1, 1, 1
	j.addToWindow(r)
	j.countTicket(t, 1)
}

// loneRun is the memory of an unsharded run, and of a window that has no other.
type loneRun struct {
	window [1]*Run
	run    Run
	task   loneTask
}

// blankRun returns a zero Run. The first of a job that has runMemory needs no allocation, and nor does a lone task of that.
func (j *Job) blankRun() *Run {
	if !j.runMemoryFree {
		return new(Run)
	}
	memory := j.runMemory
	if j.runMemoryFree, memory.run.taskMemory = false, &memory.task; len(j.Window) == 0 {
		j.Window = memory.window[:0]
	}
	return &memory.run
}
