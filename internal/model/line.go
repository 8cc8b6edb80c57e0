package model

import (
	"cmp"
	"slices"
)

// LineKind is one of a job's two lines of waiting runs.
type LineKind int

// The lines.
const (
	// QueueLine holds admitted runs by their place in line. Only whoever writes the job changes it.
	QueueLine LineKind = iota
	// DelayedLine holds runs by the time that they wait for. Triggers add to its index, and cancels take from it, without the job.
	DelayedLine
)

// Place orders a line: by a time, and then by a run's Order or a number of that kind.
type Place struct{ At, Order int64 }

// Compare orders places.
func (p Place) Compare(other Place) int {
	return cmp.Or(cmp.Compare(p.At, other.At), cmp.Compare(p.Order, other.Order))
}

// backfillTime is added to a backfill's tick to give its place. It is past the year 10000, so live runs go first.
const backfillTime = 1 << 48

// endOfTime is later than every place.
const endOfTime int64 = 2 * backfillTime

// Slot is one run in a line.
type Slot struct {
	Place
	Suffix string
	// Shelved says that it is in the line's index. Any other slot is in the job's record.
	Shelved bool
}

// Line is what is known of one line.
//
// In format 1 every open run is named in its job's record, where the first release looks for it. That is fine
// for a few hundred. In format 2 waiting runs are shelved: they are in an index, of which only the front is read.
type Line struct {
	// Slots is sorted. It has all that are in the job's record, and the front of the index if that has been read.
	Slots []Slot
	// No shelved run outside Slots has a time before Beyond. It is 0 if there is no such run.
	Beyond int64
	// readUpTo is the Order of the last slot that was read. Among those at Beyond, later ones may have others before them.
	readUpTo int64
}

const (
	// maxUnshelved is how many waiting runs a job's record names before the app moves to format 2.
	maxUnshelved = 500
	// keptSlots is how many shelved slots of a line stay in memory from one step to the next.
	keptSlots = 32
)

// known returns the slots that surely are the front of the line.
func (l *Line) known() []Slot {
	if l.Beyond == 0 {
		return l.Slots
	}
	n, _ := slices.BinarySearchFunc(l.Slots, l.Beyond+1, func(s Slot, at int64) int { return cmp.Compare(s.At, at) })
	return l.Slots[:n]
}

// earliest returns a time that no run in the line is before, or 0 if the line is empty.
func (l *Line) earliest() int64 {
	if len(l.Slots) == 0 {
		return l.Beyond
	}
	return earliest(l.Slots[0].At, l.Beyond)
}

// FirstShelved returns what Beyond is for a Line that has read nothing of its index. The job's record stores it.
func (l *Line) FirstShelved() int64 {
	if i := slices.IndexFunc(l.Slots, isShelved); i >= 0 {
		return earliest(l.Slots[i].At, l.Beyond)
	}
	return l.Beyond
}

// Unshelved yields the slots that are in the job's record.
func (l *Line) Unshelved(yield func(Slot) bool) {
	for _, slot := range l.Slots {
		if !slot.Shelved && !yield(slot) {
			return
		}
	}
}

func isShelved(s Slot) bool { return s.Shelved }

func (l *Line) insert(slot Slot) {
	i, _ := slices.BinarySearchFunc(l.Slots, slot, compareSlots)
	l.Slots = slices.Insert(l.Slots, i, slot)
}

func compareSlots(a, b Slot) int { return cmp.Or(a.Compare(b.Place), cmp.Compare(a.Suffix, b.Suffix)) }

// remove takes out a run's slot, and reports whether it was there.
func (l *Line) remove(suffix string) bool {
	switch i := slices.IndexFunc(l.Slots, func(s Slot) bool { return s.Suffix == suffix }); {
	case i < 0:
		return false
	case i == 0:
		l.Slots = l.Slots[1:]
	default:
		l.Slots = slices.Delete(l.Slots, i, i+1)
	}
	return true
}

// forgetShelved drops from memory the shelved slots but the first keep, and any that are out of order.
func (l *Line) forgetShelved(keep int) {
	l.Slots = slices.DeleteFunc(l.Slots, func(s Slot) bool {
		if !s.Shelved {
			return false
		}
		if keep--; keep >= 0 && (l.Beyond == 0 || s.At < l.Beyond || (s.At == l.Beyond && s.Order <= l.readUpTo)) {
			return false
		}
		l.Beyond = earliest(l.Beyond, s.At)
		return true
	})
}

// SlotsLoaded takes in the front of a line's index as it was just read. more says that the index goes on.
func (j *Job) SlotsLoaded(kind LineKind, front []Slot, more bool) {
	// A slot is taken as stale if its run is elsewhere, so that run must have been read no earlier than the slot.
	for _, slot := range front {
		if r := j.fetched[slot.Suffix]; r == nil || !r.Shelved || r.Place != slot.Place {
			delete(j.fetched, slot.Suffix)
		}
	}
	l := &j.Lines[kind]
	was := l.FirstShelved()
	l.Slots = append(slices.DeleteFunc(l.Slots, isShelved), front...)
	slices.SortFunc(l.Slots, compareSlots)
	if l.Beyond, l.readUpTo = 0, 0; more && len(front) > 0 {
		l.Beyond, l.readUpTo = front[len(front)-1].At, front[len(front)-1].Order
	}
	// A slot can be read before its note is applied. The note then finds nothing to change, so this has to store the earlier time.
	j.listsChanged = j.listsChanged || earliest(was, l.FirstShelved()) != was
}

func earliest(a, b int64) int64 {
	if a == 0 || (b != 0 && b < a) {
		return b
	}
	return a
}

// park moves a run of the window to the line that it belongs in, until the time at.
func (j *Job) park(c *Change, r *Run, at int64) {
	kind, place := r.Line(), Place{at, r.Order}
	if kind == QueueLine {
		if place.Order = c.NextOrder(); r.Backfill {
			place.At = backfillTime + r.Scheduled
		}
	}
	j.countInLine(r, 1)
	suffix := SuffixOf(r.ID)
	j.Lines[kind].insert(Slot{Place: place, Suffix: suffix})
	if last := len(j.Window) - 1; j.Window[last] == r {
		j.Window[last], j.Window = nil, j.Window[:last]
		delete(j.byID, r.ID)
	} else {
		j.removeFromWindow(func(other *Run) bool { return other == r })
	}
	j.remember(suffix, r)
	j.parked, j.listsChanged = append(j.parked, r), true
	if c.payFor(r); c.upgraded() {
		c.payForShelving(r)
	}
}

// countInLine notes that a run has joined its line or, with a negative delta, that it has left it.
func (j *Job) countInLine(r *Run, delta int) {
	kind := r.Line()
	if r.ScheduledByJob() {
		j.TicksInLine[kind] = max(j.TicksInLine[kind]+delta, 0)
	}
	switch {
	case kind != QueueLine:
	case r.Backfill:
		j.Backfills = max(j.Backfills+delta, 0)
	default:
		j.Queued = max(j.Queued+delta, 0)
	}
}

// ticksLost takes ticks whose records or slots are gone out of a line's count, so that a fixed delay does not wait for them for ever.
func (j *Job) ticksLost(c *Change, kind LineKind, n int) {
	if n = min(n, j.TicksInLine[kind]); n > 0 {
		j.TicksInLine[kind] -= n
		j.delayFrom(c, c.Now)
	}
}

// bringIn makes a run that was read from the store one of the window's: from its line if it is in one.
//
// The job's revision does not cover such a run, since a cancel, a replacement or the trimmer may write it without
// the job. So the Change also requires the run's own record to be as it was read.
func (j *Job) bringIn(c *Change, r *Run) {
	suffix, kind := SuffixOf(r.ID), r.Line()
	if r.Listed && (j.Lines[kind].remove(suffix) || r.Shelved) {
		j.countInLine(r, -1)
	}
	if r.Shelved {
		c.Budget.spend(shelvingRecords, 0)
	}
	c.expectUnchanged(r)
	c.payFor(r)
	delete(j.fetched, suffix)
	r.Listed, r.Shelved, r.Place = true, false, Place{}
	j.addToWindow(r)
	j.listsChanged = true
	// Only damage leaves a run with tickets outside the window. Uncounted, they would take the counts below zero.
	for _, t := range r.Ticketed {
		j.countTicket(t, 1)
	}
}

// front returns the run at the front of a line if its time is not after until, and its slot. It returns nil
// if there is none, and also if that run has yet to be read, which leaves the job unfinished.
func (j *Job) front(c *Change, kind LineKind, until int64) (*Run, Slot) {
	line := &j.Lines[kind]
	for first := line.earliest(); first != 0 && first <= until; first = line.earliest() {
		known := line.known()
		if len(known) == 0 {
			j.unfinished = true
			break
		}
		slot := known[0]
		r, read := j.fetched[slot.Suffix]
		if !read {
			read = j.FindRun(RunID(j.Name, slot.Suffix)) != nil // a run of the window is never read again
		}
		switch {
		case !read || (r != nil && !r.Loaded()) || !c.Budget.Left():
			j.unfinished = true
			return nil, Slot{}
		case r != nil && j.noteIfNewer(r):
			return nil, Slot{}
		case r != nil && r.Listed && r.Line() == kind && r.State.Open() && r.Shelved == slot.Shelved && (!r.Shelved || r.Place == slot.Place):
			return r, slot
		}
		// The run was canceled, replaced or lost since the slot was read.
		line.Slots, j.listsChanged = line.Slots[1:], true
		if isTick := slot.Suffix[0] >= '0' && slot.Suffix[0] <= '9'; isTick && r == nil {
			j.ticksLost(c, kind, 1)
		}
		delete(j.fetched, slot.Suffix)
		if c.Budget.spend(1, 0); slot.Shelved {
			c.StaleSlots = append(c.StaleSlots, StaleSlot{j.Name, kind, slot})
		}
	}
	return nil, Slot{}
}

// shelve moves the slots whose runs are in memory from the job's record to the lines' indexes, once the app is in format 2.
// It works from the back, so that the record keeps the front of each line until the last.
func (j *Job) shelve(c *Change) {
	unshelved := 0
	for kind := range j.Lines {
		for range j.Lines[kind].Unshelved {
			unshelved++
		}
	}
	if unshelved > maxUnshelved || (unshelved > 0 && c.App.OpenRuns > FirstReleaseOpenRuns) {
		c.tryUpgrade("a deep backlog of job " + j.Name)
	}
	if unshelved == 0 || !c.upgraded() {
		return
	}
	for kind := range j.Lines {
		slots := j.Lines[kind].Slots
		for i := range slices.Backward(slots) {
			r := j.fetched[slots[i].Suffix]
			switch {
			case slots[i].Shelved:
			case r == nil || !r.Listed || !r.State.Open() || r.Shelved || j.noteIfNewer(r):
				_, read := j.fetched[slots[i].Suffix]
				j.unfinished = j.unfinished || !read // the others are dropped when they come up
			case r.shelvingPaidIn != c && !c.Budget.Left():
				j.unfinished = true
			default:
				if c.payForShelving(r); r.paidIn != c {
					c.payFor(r)
					j.parked = append(j.parked, r)
				}
				slots[i].Shelved, r.Shelved, r.Place, j.listsChanged = true, true, slots[i].Place, true
				if r.State == Queued {
					r.Reason = "" // readers derive it, which saves its bytes a million times
				}
			}
		}
	}
}

// PlaceOf returns the place of a listed run in its line, and false if it is in the window.
func (j *Job) PlaceOf(r *Run) (Place, bool) {
	if r.Shelved {
		return r.Place, true
	}
	slots, suffix := j.Lines[r.Line()].Slots, SuffixOf(r.ID)
	if i := slices.IndexFunc(slots, func(s Slot) bool { return s.Suffix == suffix }); i >= 0 {
		return slots[i].Place, true
	}
	return Place{}, false
}

// ReasonOf says why a queued run of the job waits. It needs only the job's state record.
func (j *Job) ReasonOf(r *Run, now int64) string {
	switch place, inLine := j.PlaceOf(r); {
	case !inLine:
		return r.Reason
	case r.heldByPipeline(), r.Line() == DelayedLine && r.Pin != "" && place.At > max(now, r.Scheduled):
		return r.whyAside()
	case r.Line() == DelayedLine && place.At > now:
		return waitsForItsTime(place.At)
	}
	return cmp.Or(j.Waiting, waitsForEarlierRun)
}
