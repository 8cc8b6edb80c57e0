package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const (
	// maxUnstarted is how many runs that cannot start yet the window of a job that allows overlap may hold.
	maxUnstarted = 64
	// maxUnstartedTasks lowers that for a job with many shards.
	maxUnstartedTasks = 4096
	// Params longer than these are left out of tickets, and the peer reads them from the run.
	sharedParamsBytes, ticketParamsBytes = 256, 4 << 10
)

// tasksPerRun is how many tasks a run of the job starts with. A broadcast counts as one.
func (j *Job) tasksPerRun() int { return max(j.Plan.Where.Shards, len(j.Plan.Where.Params), 1) }

// unstartedRoom is how many runs that cannot start yet the window may hold, if the job allows overlap.
func (j *Job) unstartedRoom() int {
	return max(min(maxUnstarted, maxUnstartedTasks/j.tasksPerRun()), 2)
}

// startRuns offers the tasks that may start, oldest run first, and takes more runs from the lines while there is room.
func (j *Job) startRuns(c *LeaderChange) {
	blocked := j.whyBlocked(c)
	j.Waiting = blocked
	j.letLiveRunsPass(c.Change)
	serial := j.Plan.Overlap != OverlapAllow
	occupied, idle := false, 0
	var aside []*Run
	for _, r := range j.Window {
		if !r.occupies() {
			continue
		}
		r.sendStops(c.Change)
		j.passOnHold(c.Change, r)
		switch {
		case r.State.Final():
		case blocked != "":
			if r.hasMoreToStart() {
				j.explain(c.Change, r, blocked)
			}
		case j.belongsAside(c, r, idle):
			if c.affords(r) {
				aside = append(aside, r)
				continue
			}
			j.unfinished = true
		case occupied && serial && r.State == Queued:
			j.explain(c.Change, r, waitsForEarlierRun)
		default:
			j.startRun(c, r)
		}
		if occupied = occupied || r.occupies(); r.waitsIdle() {
			idle++
		}
	}
	for _, r := range aside {
		j.putAside(c.Change, r)
	}
	if !serial && idle > j.unstartedRoom()/2 && j.StartsAfter <= c.Now {
		idle -= j.parkBackoffs(c.Change)
	}
	for (blocked == "" || !j.Exists) && (!serial || !occupied) && idle < j.unstartedRoom() && !j.saturated() {
		r := j.takeNext(c.Change)
		if r == nil {
			break
		}
		switch {
		case blocked != "":
			j.explain(c.Change, r, blocked)
		case j.belongsAside(c, r, idle):
			j.putAside(c.Change, r)
			continue
		default:
			j.startRun(c, r)
		}
		if occupied = r.occupies(); r.waitsIdle() {
			idle++
		}
	}
	j.watchLines(c.Change, blocked != "")
}

// waitsIdle reports whether a run of the window is open with nothing running.
func (r *Run) waitsIdle() bool {
	return r.State.Open() && r.tickets == 0 && (r.Flow == nil || r.State == Queued)
}

// hasMoreToStart reports whether an open run has anything that a hold would keep from starting.
func (r *Run) hasMoreToStart() bool { return r.Flow != nil || r.Total == 0 || r.unfinished > r.tickets }

// saturated reports whether this step has shown that no further run could start.
func (j *Job) saturated() bool {
	return j.obstacle.kind != NoObstacle && j.obstacle.kind != HomeFull && j.obstacle != onlyPinned && j.Exists
}

// onlyPinned is the obstacle of a run that waits for the peer that it is pinned to. Other runs may pass it.
var onlyPinned = Obstacle{kind: NoPeer, pinned: true}

// whyBlocked says why nothing of the job may start, or returns "".
func (j *Job) whyBlocked(c *LeaderChange) string {
	switch {
	case c.App.Held:
		j.meet(Obstacle{kind: AppHeld})
		return "waiting for the app to be released: it is held"
	case j.Held:
		j.meet(Obstacle{kind: jobHeld})
		return "waiting for the job to be released: it is held"
	case j.Plan.Err != nil:
		return "waiting for the job's options to be put right: " + Cut(j.Plan.Err.Error(), maxReasonBytes)
	case j.awaitsUpgrade(c.Change) && !j.Dormant:
		j.meet(Obstacle{kind: NoPeer})
		return "waiting for an upgrade: " + WaitsForUpgrade(c.App.OldPeers)
	case !j.Exists && j.hasOpenRuns():
		j.meet(Obstacle{kind: NoPeer})
		return fmt.Sprintf("waiting for a replica that declares the job %q: none does", j.Name)
	}
	return ""
}

func (j *Job) meet(o Obstacle) {
	if o.kind > j.obstacle.kind || (j.obstacle == onlyPinned && o.kind == NoPeer) {
		j.obstacle = o
	}
}

// takeNext brings the run whose turn it is into the window, and returns it. It returns nil if there is none, or it is not known yet.
func (j *Job) takeNext(c *Change) *Run {
	for j.StartsAfter <= c.Now {
		kind, until := QueueLine, endOfTime
		if due, queued := j.Lines[DelayedLine].earliest(), j.Lines[QueueLine].earliest(); due != 0 && due <= c.Now && (queued == 0 || due <= queued) {
			kind, until = DelayedLine, c.Now
		}
		before := len(j.Lines[kind].Slots)
		switch r, slot := j.front(c, kind, until); {
		case r == nil && len(j.Lines[kind].Slots) == before:
			return nil
		case r != nil && j.takeFromLine(c, r, slot):
			return r
		}
	}
	return nil
}

// watchLines has the job woken when a line's time comes, and corrects the counts of a line that is empty.
func (j *Job) watchLines(c *Change, blocked bool) {
	queueIsEmpty := j.Lines[QueueLine].earliest() == 0
	if queueIsEmpty {
		j.Queued, j.Backfills, j.ReplacedBefore = 0, 0, 0
	}
	for kind := range j.Lines {
		if j.Lines[kind].earliest() == 0 {
			j.ticksLost(c, LineKind(kind), j.TicksInLine[kind])
		}
	}
	if j.StartsAfter <= c.Now {
		j.StartsAfter = 0
	}
	j.wakeBy(j.StartsAfter)
	// A run that is due and has not started waits for something else, which will wake the job.
	due := j.Lines[DelayedLine].earliest()
	if due > c.Now {
		j.wakeBy(due)
	}
	if !blocked && (due == 0 || due > c.Now) && queueIsEmpty {
		j.Waiting = ""
	}
}

// parkBackoffs moves the runs that only wait to retry out of the window, and returns how many. Otherwise
// a job whose runs all fail would bring its whole backlog into memory.
func (j *Job) parkBackoffs(c *Change) (parked int) {
	for _, r := range slices.Clone(j.Window) {
		if at := r.retryAt(); at > c.Now && c.affords(r) {
			j.park(c, r, at)
			parked++
		} else if at > c.Now {
			j.unfinished = true
		}
	}
	return parked
}

// retryAt returns when the first task of a run that waits for nothing but backoffs may start. For other runs it is not in the future.
func (r *Run) retryAt() (at int64) {
	if r.State != Running || r.tickets > 0 || r.unfinished == 0 {
		return 0
	}
	for _, t := range r.Tasks {
		if t == nil || (t.State == Queued && t.NotBefore == 0) {
			return 0
		}
		if t.State == Queued {
			at = earliest(at, t.NotBefore)
		}
	}
	return at
}

// explain sets a run's reason, if the budget allows writing it.
func (j *Job) explain(c *Change, r *Run, reason string) {
	switch {
	case r.Reason == reason:
	case c.affords(r):
		r.Reason = reason
	default:
		j.unfinished = true
	}
}

// sendStops has the peers of a canceled run read their stops now, and not at their next beat.
func (r *Run) sendStops(c *Change) {
	if r.stopsSent || r.State != Canceled {
		return
	}
	r.stopsSent = true
	for _, t := range r.Ticketed {
		if t.Stopped {
			c.Polls = append(c.Polls, t.Peer)
		}
	}
}

// startRun offers those tasks of a run that may start, or starts its steps.
func (j *Job) startRun(c *LeaderChange, r *Run) {
	if r.heldByPipeline() {
		if r.hasMoreToStart() {
			j.explain(c.Change, r, r.waitsForPipeline())
		}
		return
	}
	if r.Cause == ByPipeline && r.Params == "" && r.Total+r.Steps == 0 && j.Plan.Params != "" {
		// A step may have been admitted before any replica declared its job.
		if !c.affords(r) {
			j.unfinished = true
			return
		}
		j.takeParams(c.Change, r)
	}
	switch {
	case r.Flow != nil || (r.Total == 0 && j.Plan.Graph != nil):
		j.startSteps(c, r)
		return
	case r.tasksAreOver():
		// It was retried after its last task had succeeded too late for a cancel. The next turn ends it.
		j.unfinished = true
		return
	case r.Total == 0 && (!c.affords(r) || (len(j.Plan.Where.Params) > 0 && c.Budget.Spent())):
		// Tasks with params are all written at once, which a run that is already paid for must not do to a full write.
		j.unfinished = true
		return
	case r.Total == 0 && !j.makeTasks(c, r):
		return
	}
	for r.firstQueued < r.Total && r.Tasks[r.firstQueued] != nil && r.Tasks[r.firstQueued].State != Queued {
		r.firstQueued++
	}
	reason := ""
	for index := r.firstQueued; index < r.Total; index++ {
		t := cmp.Or(r.Tasks[index], untouchedTask)
		switch {
		case t.State != Queued:
		case t.Peer != "":
			reason = "waiting for the handler of the last attempt to return"
		case !c.reached(t.NotBefore):
			j.wakeBy(t.NotBefore)
			reason = "waiting to retry after a failed attempt"
		case j.Plan.MaxParallel > 0 && j.tickets >= j.Plan.MaxParallel:
			j.wait(c.Change, r, Obstacle{kind: atMaxParallel})
			return
		case !c.Budget.Left() && (r.paidIn != c.Change || r.tickets > 0):
			j.unfinished = true
			return
		default:
			peer, obstacle := c.Fleet.Place(j, r, t.Home)
			if obstacle.kind == NoObstacle {
				j.offer(c.Change, r, index, peer)
				continue
			}
			if j.wait(c.Change, r, obstacle); obstacle.kind != HomeFull {
				return
			}
			reason = r.Reason
		}
	}
	j.explain(c.Change, r, reason)
}

// untouchedTask stands for a task that nothing has happened to. Nothing may change it.
var untouchedTask = &Task{State: Queued}

// wait records why a run's next task cannot start.
func (j *Job) wait(c *Change, r *Run, o Obstacle) {
	var reason string
	switch o.kind {
	case atMaxParallel:
		reason = fmt.Sprintf("waiting for another task to end (MaxParallel is %d)", j.Plan.MaxParallel)
	case LimitFull:
		reason = fmt.Sprintf("waiting for a place in the limit %q", o.name)
	case UnknownLimit:
		reason = fmt.Sprintf("waiting for a replica that declares the limit %q: none does", o.name)
	case NoPeer:
		if reason = "waiting for " + j.describePeer(r.Pin, o); r.Pin != "" {
			o = onlyPinned
		}
	default:
		if reason = "waiting for a free worker on a peer that its route allows"; r.Pin != "" {
			o.kind = HomeFull // the job's other runs may find room elsewhere
		}
	}
	j.meet(o)
	if j.explain(c, r, reason); o != onlyPinned {
		j.Waiting = reason
	}
}

// describePeer says what kind of peer is lacking.
func (j *Job) describePeer(pin string, o Obstacle) string {
	text := "a live peer"
	if pin != "" {
		text += fmt.Sprintf(" named %q", pin)
	}
	text += fmt.Sprintf(" that has the handler %q", j.HandlerName())
	if len(j.needs) > 0 {
		text += " and the tags " + strings.Join(j.needs, ", ")
	}
	if o.name != "" {
		text += ", and is not cordoned as these are: " + Cut(o.name, MaxNameBytes)
	}
	return text
}

// makeTasks freezes the run's shards. It reports false for a broadcast with nobody to run it.
func (j *Job) makeTasks(c *LeaderChange, r *Run) bool {
	where, total := j.Plan.Where, 1
	var homes []string
	switch where.Kind {
	case WhereBroadcast:
		var obstacle Obstacle
		if homes, obstacle = c.Fleet.Suitable(j, r.Pin); len(homes) == 0 {
			j.wait(c.Change, r, obstacle)
			return false
		}
		total = min(len(homes), MaxShards)
	case WhereShards:
		total = where.Shards
	case WhereShardParams:
		total = len(where.Params)
	}
	r.addTasks(total)
	for index, home := range homes[:min(len(homes), total)] {
		r.editTask(index).Home = home
	}
	for index, param := range where.Params[:min(len(where.Params), total)] {
		r.editTask(index).Param = param
		c.Budget.spend(1, taskOverhead+len(param))
	}
	return true
}

func (j *Job) offer(c *Change, r *Run, index int, peer Peer) {
	c.payFor(r)
	r.setTaskState(index, Running)
	t := r.Tasks[index]
	if t.Serial == 0 && !r.ScheduledByJob() {
		// A key can name a new run once the old one is trimmed, and peers remember tickets.
		t.Serial = r.Order
	}
	t.Serial++
	t.Peer, t.PeerName, t.NotBefore, t.Limits = peer.ID, peer.Name, 0, j.uses
	r.tickets++
	j.countTicket(t, 1)
	j.placesChanged = j.placesChanged || len(t.Limits) > 0
	r.State, r.Started = Running, cmp.Or(r.Started, c.Now)
	a := Assignment{
		Handler: j.Handler, Scheduled: r.Scheduled, Attempt: t.Starts + 1, Shard: index, Shards: r.Shards(), Tasks: r.Total, Params: r.Params,
		ShardParam: t.Param, Cursor: t.Cursor, Parent: r.Parent, Pipeline: r.Pipeline, Trace: r.Trace, Timeout: j.Plan.Timeout,
		// Open runs are never trimmed, so one run's logs must leave room for the others.
		LogEnd: t.LogEnd, LogLimit: min(c.Retention.LogBytes, c.Retention.Bytes/4/int64(r.Total)),
	}
	if index >= r.Shards() {
		a.Shard = t.Shard
	}
	if len(r.Params) > ticketParamsBytes || (r.Total > 1 && len(r.Params) > sharedParamsBytes) {
		a.Params, a.ParamsInRun = "", true
	}
	c.Offers = append(c.Offers, Offer{peer.ID, r.Ticket(index), a})
	if c.Budget.spend(0, len(a.Params)+len(a.ShardParam)+len(a.Cursor)+t.recordSize()); r.Total > 1 {
		c.Budget.spend(taskRecords, 0)
	}
}

// taskRecords is what a task of a sharded run costs: its record and its ticket. A lone task is part of its run's record.
const taskRecords = 2
