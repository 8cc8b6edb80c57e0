package ledger

import "time"

// firstTickReach is how far back a new job's first tick may lie. A tick between
// a replica's start and the leader's first look at its jobs is then not lost.
const firstTickReach = 5 * time.Second

// declare brings a job from code in line with what the live peers declare.
func (j *Job) declare(c *Change) {
	if j.Handler != "" || (j.declaredBy != "" && j.declaredBy == c.Declarations) {
		return
	}
	j.declaredBy = c.Declarations
	spec, since, declared := c.World.Declaration(j.Name)
	switch {
	case declared && (!j.Exists || j.Dormant || j.Declared != spec):
		definition := j.Definition
		definition.Declared, definition.Dormant = spec, false
		from := c.now
		if !j.armed {
			from = max(min(since, c.now), c.now-firstTickReach.Milliseconds(), c.LostAt)
		}
		j.redefine(c, definition, from)
	case !declared && j.Exists && !j.Dormant:
		j.Dormant, j.idle, j.definitionDirty = true, c.now, true
	}
}

// redefine replaces the definition. A schedule that is new or changed starts after from.
func (j *Job) redefine(c *Change, definition Definition, from int64) {
	plan := c.ledger.Plans.Of(definition.Declared, definition.Override)
	if !plan.sameSchedule(j.Plan) || definition.Paused {
		j.settleSchedule(c)
	}
	if !definition.Dormant {
		j.idle = 0
	}
	// A dormant job keeps a cursor, so that its misfire policy covers the gap. One that has yet to be declared is owed nothing.
	owed := j.Exists || !definition.Dormant
	j.Exists, j.Definition, j.Plan, j.definitionDirty = true, definition, plan, true
	j.handledBy = nil
	if owed {
		j.arm(c, from)
	}
}

// expiry returns when a dormant or removed job goes for good, or 0.
func (j *Job) expiry(c *Change) int64 {
	if j.idle == 0 {
		return 0
	}
	return j.idle + c.ledger.Retention.Age.Milliseconds()
}

func (j *Job) expire(c *Change) {
	if at := j.expiry(c); at != 0 && c.reached(at) {
		j.forget(c, "no replica declared the job for the whole retention period")
		j.idle, j.last = 0, 0
	}
}

// forget drops the definition. The standing stays while idle is set, so a job that comes back repeats no tick.
func (j *Job) forget(c *Change, reason string) {
	for _, r := range j.runs {
		j.cancel(c, r, reason)
	}
	j.Exists, j.Broken, j.Definition, j.definitionDirty = false, nil, Definition{}, true
	j.Plan, j.declaredBy, j.handledBy = c.ledger.Plans.Of("", ""), "", nil
	j.Next, j.armed, j.idle = 0, false, c.now
	j.LastSuccess, j.LastFailure, j.Outcomes = Landmark{}, Landmark{}, ""
}
