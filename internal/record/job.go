package record

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/x/jobkit/internal/model"
)

// DefinitionTag starts every definition, so expecting it requires that a job exists.
const DefinitionTag = "j"

func (e *encoder) definition(def *model.Definition) string {
	e.raw(DefinitionTag)
	e.flag(def.Paused)
	e.flag(def.Dormant)
	e.text(def.Handler)
	e.text(def.Declared)
	e.text(def.Override)
	e.extension(def.Held || def.ReleasedAt != 0 || def.StartPausedSeen || def.ZoneEpoch != 0, def.DefinitionTail, func() {
		e.flag(def.Held)
		e.flag(def.StartPausedSeen)
		e.int(def.ReleasedAt)
		e.int(def.ZoneEpoch)
	})
	return e.take()
}

// decodeDefinition reads a record of Definitions.
func decodeDefinition(record string) (model.Definition, error) {
	d := decoder{rest: strings.Clone(record)}
	d.require(d.raw(len(DefinitionTag)) == DefinitionTag)
	def := model.Definition{Paused: d.flag(), Dormant: d.flag(), Handler: d.text(), Declared: d.text(), Override: d.text()}
	if x, ok := d.extension(); ok {
		def.Held, def.StartPausedSeen, def.ReleasedAt, def.ZoneEpoch = x.flag(), x.flag(), x.int(), x.int()
		d.require(!x.bad)
	}
	if def.DefinitionTail = d.rest; d.bad {
		return model.Definition{}, ErrUnreadable
	}
	return def, nil
}

const (
	// RevisionSize is the length of the revision that starts a job's state record.
	RevisionSize = 8
	stateTag     = 's'
	// maxTick is past the year 10000.
	maxTick = 1 << 48
)

// jobState writes one list of open runs, as the first release reads it: the window, then the slots of each line that are not shelved.
// The extension says where the lines begin. It repeats the revision, which shows whether the first release has written the record since.
func (e *encoder) jobState(j *model.Job) string {
	s := &j.JobState
	e.raw(s.Revision)
	e.byte(stateTag)
	e.flag(s.Armed)
	e.int(s.Next)
	e.int(s.Last)
	e.int(s.Wake)
	e.int(s.IdleSince)
	e.count(s.Untrimmed)
	e.int(s.LastSuccess.Ended)
	e.text(s.LastSuccess.Suffix)
	e.int(s.LastFailure.Ended)
	e.text(s.LastFailure.Suffix)
	e.text(s.Outcomes)
	e.text(s.Problem)
	var inLine [len(j.Lines)]int
	for kind := range j.Lines {
		for range j.Lines[kind].Unshelved {
			inLine[kind]++
		}
	}
	e.count(len(j.Window) + len(j.Unread) + inLine[0] + inLine[1])
	for _, r := range j.Window {
		e.text(model.SuffixOf(r.ID))
	}
	for _, suffix := range j.Unread {
		e.text(suffix)
	}
	for kind := range j.Lines {
		for slot := range j.Lines[kind].Unshelved {
			e.text(slot.Suffix)
		}
	}
	e.extension(s.Sorted, s.StateTail, func() {
		e.raw(s.Revision)
		e.byte(byte(s.Latest))
		e.flag(s.Overflowed)
		for _, n := range [...]int64{s.LatestAt, s.CatchUp, s.Awaited, s.Late, s.RemovedBefore, s.ReplacedBefore, s.StartsAfter} {
			e.int(n)
		}
		e.count(s.Queued)
		e.count(s.Backfills)
		e.text(s.Waiting)
		for kind := range j.Lines {
			e.int(j.Lines[kind].FirstShelved())
			e.count(inLine[kind])
		}
		var last model.Place
		for kind := range j.Lines {
			for slot := range j.Lines[kind].Unshelved {
				e.int(slot.At - last.At)
				e.int(slot.Order - last.Order)
				last = slot.Place
			}
		}
		if s.TicksInLine != [2]int{} {
			e.count(s.TicksInLine[model.QueueLine])
			e.count(s.TicksInLine[model.DelayedLine])
		}
	})
	return e.take()
}

// DecodeState reads a record of States into j.
func DecodeState(j *model.Job, record string) error {
	d := decoder{rest: strings.Clone(record)}
	revision := d.raw(RevisionSize)
	d.require(d.byte() == stateTag)
	j.JobState = model.JobState{
		Revision: revision, Armed: d.flag(), Next: d.int(), Last: d.int(), Wake: d.int(), IdleSince: d.int(), Untrimmed: d.count(),
		LastSuccess: model.LastRun{Ended: d.int(), Suffix: d.text()}, LastFailure: model.LastRun{Ended: d.int(), Suffix: d.text()},
		Outcomes: d.text(), Problem: d.text(),
	}
	j.Unread = d.texts()
	// Counting the ticks since a cursor that is ages off would wedge the leader.
	d.require(min(j.Next, j.Last) >= 0 && max(j.Next, j.Last) <= maxTick)
	if x, ok := d.extension(); ok && x.raw(RevisionSize) == revision {
		decodeLines(j, &x)
		d.require(!x.bad)
	}
	if j.StateTail = d.rest; d.bad {
		j.JobState, j.Unread, j.Lines = model.JobState{Revision: record[:min(len(record), RevisionSize)]}, nil, [2]model.Line{}
	}
	return d.err()
}

func decodeLines(j *model.Job, x *decoder) {
	s := &j.JobState
	s.Sorted, s.Latest, s.Overflowed = true, model.State(x.byte()), x.flag()
	for _, n := range [...]*int64{&s.LatestAt, &s.CatchUp, &s.Awaited, &s.Late, &s.RemovedBefore, &s.ReplacedBefore, &s.StartsAfter} {
		*n = x.int()
		x.require(*n >= 0)
	}
	s.Queued, s.Backfills, s.Waiting = x.count(), x.count(), x.text()
	var inLine [len(j.Lines)]int
	for kind := range j.Lines {
		j.Lines[kind].Beyond, inLine[kind] = x.int(), x.count()
	}
	inWindow := len(j.Unread) - inLine[0] - inLine[1]
	if x.require(inWindow >= 0 && max(s.CatchUp, s.Awaited, s.Late) <= maxTick); x.bad {
		return
	}
	var place model.Place
	suffixes := j.Unread[inWindow:]
	j.Unread = j.Unread[:inWindow:inWindow]
	for kind, n := range inLine {
		for _, suffix := range suffixes[:n] {
			place = model.Place{At: place.At + x.int(), Order: place.Order + x.int()}
			x.require(suffix != "" && place.At > 0)
			j.Lines[kind].Slots = append(j.Lines[kind].Slots, model.Slot{Place: place, Suffix: suffix})
		}
		suffixes = suffixes[n:]
	}
	if x.rest != "" {
		s.TicksInLine = [2]int{x.count(), x.count()}
	}
}

// DecodeJob reads a job's two records, either of which may be absent. Its runs have yet to be loaded.
func DecodeJob(name, definition, state string, plans *model.Plans) *model.Job {
	return DecodeJobInto(new(model.Job), name, definition, state, plans)
}

// DecodeJobInto is DecodeJob in the memory of a blank job, which it returns.
func DecodeJobInto(j *model.Job, name, definition, state string, plans *model.Plans) *model.Job {
	j.Name, j.Exists = name, definition != ""
	var definitionErr, stateErr error
	if j.Exists {
		j.Definition, definitionErr = decodeDefinition(definition)
	}
	if state != "" {
		stateErr = DecodeState(j, state)
	}
	if err := cmp.Or(definitionErr, stateErr); err != nil {
		j.Broken = fmt.Errorf("%w; Remove resets the job", err)
	}
	j.Plan = plans.Of(j.Declared, j.Override)
	j.MarkStored()
	return j
}

func (e *encoder) places(c *model.Counts) string {
	for limit, n := range c.All {
		e.text(limit)
		e.count(n)
	}
	return e.take()
}

// DecodePlaces reads a record of Places, as far as it is readable.
func DecodePlaces(record string) (c model.Counts) {
	for d := (decoder{rest: strings.Clone(record)}); d.rest != ""; {
		c.Add(d.text(), d.count())
	}
	return c
}
