package ledger

import (
	"cmp"
	"fmt"
	"strings"
)

// Definition is what code and operators have said about a job. It changes seldom.
type Definition struct {
	// Declared and Override are encoded Specs. They stay apart, so that an override outlives deploys.
	Declared, Override string
	// Handler is set for a job made by Define. Any other job's handler has the job's name.
	Handler string
	Paused  bool
	// Dormant says that no live peer declares a job that came from code.
	Dormant bool
	tail    string
}

const definitionTag = "j"

func (def *Definition) encode(e *encoder) string {
	e.raw(definitionTag)
	e.flag(def.Paused)
	e.flag(def.Dormant)
	e.text(def.Handler)
	e.text(def.Declared)
	e.text(def.Override)
	e.raw(def.tail)
	return e.take()
}

func (def *Definition) decode(record string) error {
	d := decoder{rest: strings.Clone(record)}
	d.require(d.raw(len(definitionTag)) == definitionTag)
	*def = Definition{Paused: d.flag(), Dormant: d.flag(), Handler: d.text(), Declared: d.text(), Override: d.text()}
	def.tail = d.rest
	return d.err()
}

// Landmark is a run that trimming spares.
type Landmark struct {
	Ended  int64
	suffix string
}

// RunID returns the run's ID, or "" if there is none.
func (m Landmark) RunID(job string) string {
	if m.suffix == "" {
		return ""
	}
	return runID(job, m.suffix)
}

// Standing is the part of a job that changes with every run.
type Standing struct {
	// Next is the cursor: the first tick that has no record yet.
	Next                     int64
	LastSuccess, LastFailure Landmark
	// Outcomes has one State for each of the latest runs to end, oldest first.
	Outcomes string
	// Trouble says what needs attention, or is "".
	Trouble string
	// OpenRuns holds the ID suffixes of the runs that wait, run or hold a ticket, as they were loaded.
	OpenRuns []string

	// version changes with every write to the job or its open runs.
	version string
	// last is the latest tick that has a record. No schedule ever goes back before it.
	last int64
	// armed says that Next was computed from the present schedule.
	armed bool
	// wake is the job's time in the due index, and never later than it needs the leader.
	wake int64
	// idle is when the job went dormant or was removed.
	idle int64
	// untrimmed counts the runs that ended since the job's history was last trimmed.
	untrimmed int
	tail      string
}

const (
	versionSize = 8
	standingTag = 's'
	// maxTick is past the year 10000.
	maxTick = 1 << 48
)

func (s *Standing) encode(e *encoder, open []*Run) string {
	e.raw(s.version)
	e.byte(standingTag)
	e.flag(s.armed)
	e.int(s.Next)
	e.int(s.last)
	e.int(s.wake)
	e.int(s.idle)
	e.count(s.untrimmed)
	e.int(s.LastSuccess.Ended)
	e.text(s.LastSuccess.suffix)
	e.int(s.LastFailure.Ended)
	e.text(s.LastFailure.suffix)
	e.text(s.Outcomes)
	e.text(s.Trouble)
	e.count(len(open))
	for _, r := range open {
		e.text(suffixOf(r.ID))
	}
	e.raw(s.tail)
	return e.take()
}

func (s *Standing) decode(record string) error {
	d := decoder{rest: record}
	version := d.raw(versionSize)
	d.require(d.byte() == standingTag)
	*s = Standing{
		version: version, armed: d.flag(), Next: d.int(), last: d.int(), wake: d.int(), idle: d.int(), untrimmed: d.count(),
		LastSuccess: Landmark{d.int(), d.text()}, LastFailure: Landmark{d.int(), d.text()},
		Outcomes: d.text(), Trouble: d.text(),
	}
	for range d.length() {
		s.OpenRuns = append(s.OpenRuns, d.text())
	}
	// Counting the ticks since a cursor that is ages off would wedge the leader.
	d.require(min(s.Next, s.last) >= 0 && max(s.Next, s.last) <= maxTick)
	s.tail = d.rest
	return d.err()
}

// Job is a job with its open runs: the unit that is loaded, changed and saved.
type Job struct {
	Name string
	// Exists is false for a name that is unknown, or was removed.
	Exists bool
	// Broken is set if its records cannot be read. Only Remove changes such a job.
	Broken error
	Definition
	Standing
	Plan *Plan
	Held Holdings

	// runs are the open ones, the admitted among them in the order in which they start.
	runs    []*Run
	tickets int
	// waiting is what kept a task from starting at the last Advance, and timer when the first delay ends.
	waiting Obstacle
	timer   int64
	// unfinished says that Advance stopped at a limit and has more to do.
	unfinished             bool
	dirty, definitionDirty bool
	named                  bool
	// These two save a search of the catalogs for every run. declaredBy is the Change.Declarations
	// that the job is in line with, and handledBy the last catalog that was found to have its handler.
	declaredBy string
	handledBy  *Catalog
}

func decodeJob(name, definition, standing string, plans *Plans) *Job {
	j := &Job{Name: name, Exists: definition != "", named: definition != ""}
	var definitionErr, standingErr error
	if j.Exists {
		definitionErr = j.Definition.decode(definition)
	}
	if standing != "" {
		standingErr = j.Standing.decode(strings.Clone(standing))
	}
	if definitionErr != nil {
		j.Definition = Definition{}
	}
	if standingErr != nil {
		j.Standing = Standing{version: standing[:min(len(standing), versionSize)]}
	}
	if err := cmp.Or(definitionErr, standingErr); err != nil {
		j.Broken = fmt.Errorf("%w; Remove resets the job", err)
	}
	j.Plan = plans.Of(j.Declared, j.Override)
	return j
}

// HandlerName returns the name of the handler that runs the job.
func (j *Job) HandlerName() string { return cmp.Or(j.Handler, j.Name) }

// HandledBy reports whether the peers with a catalog can run the job.
func (j *Job) HandledBy(c *Catalog) bool {
	if c != j.handledBy {
		if _, ok := c.Jobs[j.HandlerName()]; !ok {
			return false
		}
		j.handledBy = c
	}
	return true
}

func (j *Job) findRun(id string) *Run {
	for _, r := range j.runs {
		if r.ID == id {
			return r
		}
	}
	return nil
}

// addLoaded takes in an open run as it was stored.
func (j *Job) addLoaded(r *Run) {
	j.runs, r.listed = append(j.runs, r), true
	for i := range r.Tasks {
		if peer := r.Tasks[i].Peer; peer != "" {
			j.countTicket(peer, 1)
		}
	}
}

func (j *Job) countTicket(peer string, delta int) {
	j.tickets += delta
	j.Held.add(peer, delta)
}
