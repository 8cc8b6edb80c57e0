package model

import (
	"cmp"
	"time"
)

// Settings are the parts of a replica's configuration that the rules need.
type Settings struct {
	Plans        *Plans
	Retention    Retention
	MisfireAfter time.Duration
}

// App is what the rules need to know of the whole app. It may be up to one beat old.
type App struct {
	Controls
	// Upgraded says that the stored format is 2.
	Upgraded bool
	// MayUpgrade says that the peers have been listed, and that none runs the first release. OldPeers names those that do.
	MayUpgrade bool
	OldPeers   []string
	// LostAt is when the app's data was last found gone.
	LostAt int64
	// OpenRuns counts the open runs, but for those shelved in a delayed line.
	OpenRuns int64
	// Zone is the Config.Zone of the newest build. ZoneEpoch is 1 when that is first recorded, and grows with each change.
	Zone      string
	ZoneEpoch int64
	// MisfireAfter, if set, is the latest leader's, and counts in place of the writer's own.
	MisfireAfter time.Duration
}

// Change is one atomic write in the making. It gives the rules their time and their budget, and gathers their effects.
type Change struct {
	*Settings
	App App
	Now int64
	// Revision is random. Every job that the Change writes gets it.
	Revision string
	// NextOrder returns the time in microseconds, and never the same twice.
	NextOrder func() int64
	Actor     Actor
	Budget    Budget
	Effects
}

func (c *Change) misfireAfter() time.Duration { return cmp.Or(c.App.MisfireAfter, c.MisfireAfter) }

// reached reports whether a time has come. The write then requires the store's own clock to agree.
func (c *Change) reached(t int64) bool {
	if t > c.Now {
		return false
	}
	c.NotBefore = max(c.NotBefore, t)
	return true
}

func (c *Change) upgraded() bool { return c.App.Upgraded || c.UpgradeFor != "" }

// tryUpgrade moves the app to format 2 in this write, unless a first-release peer may be alive. what says why, for the log.
func (c *Change) tryUpgrade(what string) {
	if !c.upgraded() && c.App.MayUpgrade {
		c.UpgradeFor = what
	}
}

// Upgrade is for a call that stores what the first release would get wrong. It fails while such a peer lives.
func (c *Change) Upgrade(what string) error {
	if c.tryUpgrade(what); !c.upgraded() {
		return needsUpgrade(what, c.App.OldPeers)
	}
	return nil
}

func (c *Change) newRun(id string, cause Cause, scheduled int64) *Run {
	return c.newRunIn(new(Run), id, cause, scheduled)
}

// newRunIn is newRun in the memory of a blank Run.
func (c *Change) newRunIn(r *Run, id string, cause Cause, scheduled int64) *Run {
	r.ID, r.Cause, r.State, r.Scheduled, r.Order = id, cause, Queued, scheduled, c.NextOrder()
	c.payFor(r)
	return r
}

// post stores a run that belongs to no loaded job, and tells the leader of it.
func (c *Change) post(r *Run) {
	r.Reason = "waiting for the leader to admit it; with no replica running, there is none"
	c.Budget.spend(1, len(r.Params))
	c.saveRun(r)
	c.Notes = append(c.Notes, Note{Kind: NoteTriggered, Subject: r.ID})
	c.Posted = append(c.Posted, r)
}

func (c *Change) expectUnchanged(r *Run) {
	if r.stored.State != 0 {
		c.UnchangedRuns = append(c.UnchangedRuns, RunWrite{Run: r, Was: r.stored})
	}
}

func (c *Change) emit(e Event) { c.Events = append(c.Events, e) }

// payFor spends what writing a run's record costs, once in a Change.
func (c *Change) payFor(r *Run) {
	if r.paidIn != c {
		r.paidIn = c
		c.Budget.spend(1, r.headSize())
	}
}

// payForShelving spends what moving a run into a line's index costs, once in a Change.
func (c *Change) payForShelving(r *Run) {
	if r.shelvingPaidIn != c {
		r.shelvingPaidIn = c
		c.Budget.spend(shelvingRecords, 0)
	}
}

// affords reports whether a rule may work on a run: it has been paid for already, or the budget allows that now.
func (c *Change) affords(r *Run) bool {
	if r.paidIn != c && !c.Budget.Left() {
		return false
	}
	c.payFor(r)
	return true
}

func (c *Change) payForJob(j *Job) {
	if j.paidIn != c {
		j.paidIn = c
		// While the first release lives nothing can be shelved, and the record alone may outgrow a write. The job must still go on.
		c.Budget.spend(1, min(j.recordSize(), BytesPerChange/2))
	}
}
