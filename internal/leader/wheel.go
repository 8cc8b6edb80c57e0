package leader

import "time"

// schedule puts a job on the wheel, which is only a timer: the cursor moves when the job fires.
func (t *term) schedule(e *entry, at time.Time) {
	if e.spare = false; !e.wakeAt.IsZero() && !at.Before(e.wakeAt) {
		return // waking a job too early does no harm
	}
	// The wheel cannot drop an entry, so a distant one would keep an evicted job in memory.
	if e.wakeAt = t.horizon.Add(time.Minute).Truncate(time.Millisecond); at.Before(e.wakeAt) {
		e.wakeAt = at
	}
	t.wheel.Add(e.wakeAt, e)
	t.dueAt[e.wakeAt.UnixMilli()]++
}

// turnWheel moves the jobs whose time is not after now to the due queue.
func (t *term) turnWheel(now time.Time) {
	for counted := int64(0); ; {
		if at, _ := t.wheel.Next(); at.UnixMilli() != counted && !at.After(now) {
			counted = at.UnixMilli()
			delete(t.dueAt, counted)
		}
		e, ok := t.wheel.Pop(now)
		if !ok {
			return
		}
		if e.wakeAt.IsZero() || e.wakeAt.UnixMilli() > now.UnixMilli() {
			continue
		}
		if !e.in.has(due) {
			e.dueSince = now
		}
		if e.wakeAt = (time.Time{}); e.hasInputs() {
			t.queues.push(urgent, e)
		} else {
			t.queues.push(due, e)
		}
	}
}

// lag is how far behind the ticks are. At full speed that is far more than queueTime, since a job then fires one tick at a time.
func (t *term) lag() time.Duration {
	if t.app.Held {
		return 0
	}
	lag, now := max(t.queueTime(), t.lateness), t.now()
	for i := range t.queues.len(due) {
		if dueAt := t.queues.at(due, i).tickDueAt(); dueAt != 0 {
			lag = max(lag, now.Sub(time.UnixMilli(dueAt)))
		}
	}
	return lag
}

// queueTime is how long the first of the due jobs has been in line.
func (t *term) queueTime() time.Duration {
	if t.queues.len(due) == 0 {
		return 0
	}
	return t.now().Sub(t.queues.at(due, 0).dueSince)
}
