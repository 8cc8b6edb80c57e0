package model

import "slices"

// Gaps lists what has to be read before a job can do all that it might.
// A loader reads as much of it as its budget allows, hands that to the job, and asks again.
type Gaps struct {
	// Runs holds the suffixes of runs, for [Job.RunLoaded], the most urgent first.
	Runs []string
	// Partial holds the runs whose tasks or steps have yet to be read.
	Partial []*Run
	// Slots is how many slots to read from the front of each line's index, for [Job.SlotsLoaded].
	Slots [2]int
}

// None reports whether nothing has to be read.
func (g *Gaps) None() bool { return len(g.Runs) == 0 && len(g.Partial) == 0 && g.Slots == [2]int{} }

// Demand says what a job is being loaded for. The zero Demand asks for the window alone.
type Demand struct {
	// Suffixes names runs outside the window that are about to be changed.
	Suffixes []string
	// Starts is how many tasks could start, which bounds what is read of the lines.
	Starts int
	// Horizon is the time up to which delayed runs are of interest.
	Horizon int64
	// Ending asks for that many runs from the front of each line, whatever their times.
	Ending int
	// Shelve asks for the runs that the job's record names, so that they can move to the indexes.
	Shelve bool
	// Sparing says that memory is short, so only the first of the Suffixes and the next run of each line are read.
	Sparing bool
}

// Loaded reports whether the window has been read, which every rule needs.
func (j *Job) Loaded() bool {
	if j.counted || j.Broken != nil {
		return true
	}
	if len(j.Unread) > 0 || slices.ContainsFunc(j.Window, func(r *Run) bool { return !r.Loaded() }) {
		return false
	}
	for _, r := range j.Window {
		for _, t := range r.Ticketed {
			j.countTicket(t, 1)
		}
	}
	j.counted, j.Sorted = true, true
	return true
}

// Gaps returns what has to be read for a demand, with at most limit runs.
func (j *Job) Gaps(d Demand, limit int) (g Gaps) {
	if j.Broken != nil {
		return g
	}
	if !j.Loaded() {
		g.Runs = slices.Clone(j.Unread[:min(len(j.Unread), limit)])
		for _, r := range j.Window {
			if !r.Loaded() {
				g.Partial = append(g.Partial, r)
			}
		}
		if !j.Sorted {
			return g // which runs are in the lines is not known yet
		}
	}
	// want returns the number of tasks that a run is known to have.
	want := func(suffix string, whole bool) int {
		switch r, read := j.fetched[suffix]; {
		case !read && len(g.Runs) < limit && !slices.Contains(j.Unread, suffix) && j.FindRun(RunID(j.Name, suffix)) == nil:
			g.Runs = append(g.Runs, suffix)
		case r != nil && whole && !r.Loaded():
			if !slices.Contains(g.Partial, r) {
				g.Partial = append(g.Partial, r)
			}
			fallthrough
		case r != nil:
			return r.Total
		}
		return 0
	}
	ahead := min(limit, RunsPerChange)
	if d.Sparing {
		ahead, d.Suffixes = 1, d.Suffixes[:min(len(d.Suffixes), 1)]
	}
	// Tasks count too, or a page of runs with many shards each would fill the memory.
	for i, room := 0, limit; i < len(d.Suffixes) && room > 0; i++ {
		room -= want(d.Suffixes[i], true)
	}
	for kind := range j.Lines {
		g.Slots[kind] = j.wantFront(LineKind(kind), d, ahead, want)
	}
	for kind := 0; d.Shelve && kind < len(j.Lines); kind++ {
		wanted := 0
		for _, slot := range slices.Backward(j.Lines[kind].Slots) {
			if !slot.Shelved && wanted < ahead {
				want(slot.Suffix, false)
				wanted++
			}
		}
	}
	return g
}

// wantFront asks for as many runs from the front of a line as could be used, and returns how many slots to read first.
func (j *Job) wantFront(kind LineKind, d Demand, limit int, want func(suffix string, whole bool) int) (slots int) {
	line, until := &j.Lines[kind], d.Horizon
	if kind == QueueLine || d.Ending > 0 {
		until = endOfTime
	}
	if first := line.earliest(); (d.Horizon == 0 && d.Ending == 0) || first == 0 || first > until {
		return 0
	}
	n := 1
	switch {
	case d.Ending > 0:
		n = d.Ending
	case j.RemovedBefore != 0 && !j.Exists, j.Plan.Overlap == OverlapReplace, kind == DelayedLine && j.Plan.Overlap == OverlapSkip:
		n = RunsPerChange // each of these runs is ended, or ends another, without waiting for a worker
	case j.Plan.Overlap == OverlapAllow && j.obstacle.kind != LimitFull && j.obstacle.kind != atMaxParallel:
		n = max(d.Starts/j.tasksPerRun(), 1)
	case j.Plan.Overlap == OverlapAllow:
		n = min(max(j.tickets, 1), max(d.Starts, 1))
	}
	n = min(n, limit)
	known := line.known()
	if len(known) < n && line.Beyond != 0 && line.Beyond <= until && len(known) < (n+1)/2 {
		return max(n, keptSlots)
	}
	for i := 0; i < len(known) && n > 0 && known[i].At <= until; i++ {
		n -= max(want(known[i].Suffix, true), 1)
	}
	return 0
}

// RunLoaded takes in a run that Gaps asked for. r is nil if it is absent or unreadable.
func (j *Job) RunLoaded(suffix string, r *Run) {
	if len(j.Unread) == 0 || j.Unread[0] != suffix {
		j.remember(suffix, r)
		return
	}
	j.Unread = j.Unread[1:]
	switch {
	case r == nil:
		j.listsChanged, j.runWasLost = true, true // a run whose record is gone must not hold the job's slot for ever
	case !j.noteIfNewer(r) && !j.Sorted && r.State == Queued && r.Started == 0:
		j.sortIntoLine(r)
	default:
		j.addToWindow(r)
	}
}

// sortIntoLine keeps only a slot for a waiting run that the first release listed, in the order of that list.
func (j *Job) sortIntoLine(r *Run) {
	line, place := &j.Lines[r.Line()], Place{r.Scheduled, r.Order}
	if r.Line() == QueueLine {
		if place.At = r.Order / 1000; len(line.Slots) > 0 {
			last := line.Slots[len(line.Slots)-1]
			place = Place{max(place.At, last.At), max(place.Order, last.Order+1)}
		}
	}
	j.countInLine(r, 1)
	line.insert(Slot{Place: place, Suffix: SuffixOf(r.ID)})
}

// RunUnreadable drops a run whose tasks or steps cannot be read, as if its record were gone.
func (j *Job) RunUnreadable(r *Run) {
	if j.FindRun(r.ID) == r {
		j.removeFromWindow(func(other *Run) bool { return other == r })
		j.listsChanged, j.runWasLost = true, true
	} else {
		j.remember(SuffixOf(r.ID), nil)
	}
}

// Fetched returns a run of the window, or one outside it that has been read. It returns nil if that is absent.
func (j *Job) Fetched(id string) (r *Run, read bool) {
	if r = j.FindRun(id); r != nil {
		return r, true
	}
	r, read = j.fetched[SuffixOf(id)]
	return r, read && (r == nil || r.Loaded())
}

func (j *Job) remember(suffix string, r *Run) {
	if j.fetched == nil {
		j.fetched = map[string]*Run{}
	}
	j.fetched[suffix] = r
}

// forgetFetched frees the runs that were read and not used, but for the front of each line.
func (j *Job) forgetFetched() {
	fetched := j.fetched
	j.fetched = nil
	for _, front := range j.fronts() {
		if fetched[front] != nil {
			j.remember(front, fetched[front])
		}
	}
}

// fronts returns the suffix of the first slot that is known of each line, or "".
func (j *Job) fronts() (suffixes [2]string) {
	for kind := range j.Lines {
		if slots := j.Lines[kind].Slots; len(slots) > 0 {
			suffixes[kind] = slots[0].Suffix
		}
	}
	return suffixes
}

// forgetUnlessFront frees a run that has been used. An unfinished job keeps the others, and may stay so for a whole backlog.
func (j *Job) forgetUnlessFront(suffix string) {
	if fronts := j.fronts(); !slices.Contains(fronts[:], suffix) {
		delete(j.fetched, suffix)
	}
}

// ReadAhead is about the memory of the runs that have been read and not yet used. It is 0 if those may be only the fronts of the lines.
func (j *Job) ReadAhead() (bytes int) {
	const runInMemory = 700
	if len(j.fetched) <= len(j.Lines) {
		return 0
	}
	for _, r := range j.fetched {
		if r != nil {
			bytes += runInMemory + r.headSize() + len(r.Tasks)*taskOverhead
		}
	}
	return bytes
}

// NeedsNewerRelease reports whether the job has a run that only a newer release understands. No rule changes such a job.
func (j *Job) NeedsNewerRelease() bool { return j.newer != "" }

// noteIfNewer reports whether only a newer release understands a run. Its whole job is then left alone.
func (j *Job) noteIfNewer(r *Run) bool {
	switch err := CheckFeatures(r.Requires); {
	case err != nil:
		j.newer = "run " + r.ID + " cannot be handled: " + err.Error()
	case r.State.Newer():
		j.newer = "run " + r.ID + " is in a state that only a newer release of jobkit knows: upgrade this replica"
	default:
		return false
	}
	return true
}
