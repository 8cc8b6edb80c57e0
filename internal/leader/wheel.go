package leader

import "time"

// schedule puts a job on the wheel, which is only a timer: the cursor moves when the job fires.
func (t *term) schedule(e *entry, at time.Time) {
	if at.IsZero() || (!e.wakeAt.IsZero() && !at.Before(e.wakeAt)) {
		return // waking a job too early does no harm
	}
	// The wheel cannot drop an entry, so a distant one would keep an evicted job in memory.
	if e.wakeAt = t.horizon.Add(time.Minute).Truncate(time.Millisecond); at.Before(e.wakeAt) {
		e.wakeAt = at
	}
	t.wheel.Add(e.wakeAt, e)
}

// turnWheel moves the jobs whose time has come to the due queue.
func (t *term) turnWheel() {
	now := t.now()
	for {
		e, ok := t.wheel.Pop(now)
		if !ok {
			return
		}
		if e.wakeAt.IsZero() || e.wakeAt.UnixMilli() > now.UnixMilli() {
			continue
		}
		if !e.in[due] {
			e.dueSince = now
		}
		e.wakeAt = time.Time{}
		if e.unsettled {
			t.push(urgent, e)
		} else {
			t.push(due, e)
		}
	}
}

// lag is how far behind the ticks are. At full speed that is far more than queueTime, since each turn fires one tick.
func (t *term) lag() time.Duration {
	lag, now := t.queueTime(), t.now()
	for _, e := range t.queues[due] {
		if e.job != nil {
			lag = max(lag, e.job.Overdue(now))
		}
	}
	return lag
}

// queueTime is how long the first of the due jobs has been in line.
func (t *term) queueTime() time.Duration {
	if len(t.queues[due]) == 0 {
		return 0
	}
	return t.now().Sub(t.queues[due][0].dueSince)
}
