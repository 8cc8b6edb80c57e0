package worker

import (
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/x/jobkit/internal/cpu"
	"github.com/x/jobkit/internal/hint"
	"github.com/x/jobkit/internal/ledger"
	"github.com/x/jobkit/internal/model"
)

const (
	// crowdedAfter is the wait for a turn that shows busy goroutines, which Go interrupts only after 10 ms.
	crowdedAfter = 5 * time.Millisecond
	// recheckEvery is how often the crowd is counted while every waiting task is held back.
	recheckEvery = 100 * time.Millisecond
	// holdReportedAfter keeps a short hold out of the log.
	holdReportedAfter = 5 * time.Second
)

// line is one job's handlers on this peer: those that run, and the claimed tasks that wait to start.
// A waiting task takes a worker, but spends none of its Timeout.
type line struct {
	pace
	job     string
	waiting []*Task
	// listed says that it is in Worker.backlog, and since is when it got there.
	listed, reported bool
	since            time.Time
}

// enqueue reports true for a job's only handler, which the caller must launch, and leaves any more to the start loop. The caller holds w.mu.
func (w *Worker) enqueue(t *Task) bool {
	job := model.JobOf(t.run)
	l := w.lines[job]
	if l == nil {
		l = &line{job: job}
		w.lines[job] = l
	}
	if t.line = l; l.running == 0 && len(l.waiting) == 0 {
		w.countAsRunning(t)
		return true
	}
	t.waiting, l.waiting = true, append(l.waiting, t)
	if !l.listed {
		l.listed, l.since, w.backlog = true, time.Now(), append(w.backlog, l)
	}
	w.startWake.Raise()
	return false
}

// countAsRunning is for a task that is about to be launched. The caller holds w.mu.
func (w *Worker) countAsRunning(t *Task) {
	t.waiting = false
	t.line.running++
	w.starting.Add(1)
}

// launch calls the handlers of tasks. The caller must not hold w.mu, or quick handlers would all queue for it as they return.
func (w *Worker) launch(tasks []*Task) {
	for _, t := range tasks {
		go w.run(t)
	}
}

// leave takes a handler that has returned out of its line. The caller holds w.mu.
func (w *Worker) leave(l *line) {
	l.returned()
	if l.listed {
		w.startWake.Raise()
	} else if l.running == 0 {
		delete(w.lines, l.job)
	}
}

// startLoop starts waiting tasks a few at a time, and looks at what they do to the CPUs before it starts more.
func (w *Worker) startLoop(ctx context.Context) {
	crowd := 0
	for pause := time.Hour; hint.Sleep(ctx, pause, w.startWake); {
		cpus := runtime.GOMAXPROCS(0)
		for crowd = w.countCrowd(ctx, crowd); ctx.Err() == nil; {
			// Reports wait for quick handlers to end together, but never for a crowd.
			if w.batching.Store(crowd == 0); crowd > 0 {
				w.finishWake.Raise()
			}
			l, started, running := w.nextToLaunch(crowd, cpus)
			if len(started) == 0 {
				break
			}
			w.launch(started)
			if crowd = w.countCrowd(ctx, crowd); crowd > 0 {
				w.mu.Lock()
				l.quick = max(running-l.running, 0)
				w.mu.Unlock()
			}
		}
		w.batching.Store(false)
		w.finishWake.Raise()
		if pause = time.Hour; w.reportHeld() {
			pause = recheckEvery
		}
	}
}

// countCrowd lets every launched handler begin, and returns how many goroutines then wait for a CPU, or 0 if the CPUs keep up.
// last is the count before this one.
func (w *Worker) countCrowd(ctx context.Context, last int) int {
	since := time.Now()
	for w.starting.Load() > 0 && ctx.Err() == nil {
		select {
		case <-w.allBegun:
		case <-ctx.Done():
		}
	}
	if turnsComeQuickly(since, last > 0, runtime.Gosched) {
		return 0
	}
	if crowd := cpu.Runnable(); crowd > runtime.GOMAXPROCS(0) {
		return crowd
	}
	return 0
}

// turnsComeQuickly reports whether the caller, having yielded, has its turn again within crowdedAfter of since.
func turnsComeQuickly(since time.Time, wasCrowded bool, yield func()) bool {
	// Now and then a goroutine gets its turn ahead of the others, so one short wait does not show that a crowd has gone.
	yields := 1
	if wasCrowded {
		yields = 3
	}
	for range yields {
		if yield(); time.Since(since) >= crowdedAfter {
			return false
		}
	}
	return true
}

// nextToLaunch takes waiting tasks of the next job that may have more handlers. Jobs take turns.
// running is the number of that job's handlers, with these tasks counted in.
func (w *Worker) nextToLaunch(crowd, cpus int) (l *line, started []*Task, running int) {
	now := time.Now()
	w.mu.Lock()
	defer w.mu.Unlock()
	for range len(w.backlog) {
		l, w.backlog[0], w.backlog = w.backlog[0], nil, w.backlog[1:]
		for allowed := l.allowance(crowd, cpus, now); len(started) < allowed && len(l.waiting) > 0; {
			t := l.waiting[0]
			if l.waiting[0], l.waiting = nil, l.waiting[1:]; t.waiting {
				t.report.Started = w.now()
				w.countAsRunning(t)
				started = append(started, t)
			}
		}
		if l.listed = slices.ContainsFunc(l.waiting, func(t *Task) bool { return t.waiting }); l.listed {
			w.backlog = append(w.backlog, l)
		} else if l.waiting = nil; l.running == 0 {
			delete(w.lines, l.job)
		}
		if len(started) > 0 {
			return l, started, l.running
		}
	}
	return nil, nil, 0
}

// reportHeld logs each job whose tasks have waited for long, once, and reports whether any task waits.
func (w *Worker) reportHeld() bool {
	var jobs []string
	w.mu.Lock()
	for _, l := range w.backlog {
		if l.blamed && !l.reported && time.Since(l.since) >= holdReportedAfter {
			l.reported, jobs = true, append(jobs, l.job)
		}
	}
	held := len(w.backlog) > 0
	w.mu.Unlock()
	for _, job := range jobs {
		w.Log.Warn("the job's handlers keep every CPU busy, so more of its tasks start only as these return", "job", job, "replica", w.Name)
	}
	return held
}

// decline gives back a task that waits to start, which costs it no attempt. The caller holds w.mu.
func (w *Worker) decline(t *Task) {
	t.waiting, t.returned = false, true
	t.report = declined(t.report.Ticket, w.now())
	t.cancel(nil)
	w.running--
	w.claimWake.Raise()
	t.send(true)
}

// declineBarred gives back the waiting tasks that a hold or a cordon has stopped since they were claimed.
func (w *Worker) declineBarred(ctx context.Context, duties ledger.Duties) error {
	if duties.AppHeld || duties.Cordoned {
		w.declineWaiting()
		return nil
	}
	var names []string
	w.mu.Lock()
	for _, l := range w.backlog {
		names = append(names, l.job)
	}
	w.mu.Unlock()
	jobs, err := w.Ledger.Describe(ctx, names)
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, j := range jobs {
		if l := w.lines[j.Name]; l != nil && j.Held {
			for _, t := range l.waiting {
				if t.waiting {
					w.decline(t)
				}
			}
		}
	}
	return err
}

// declineWaiting gives back every task that has not started.
func (w *Worker) declineWaiting() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, t := range w.tasks {
		if t.waiting {
			w.decline(t)
		}
	}
}
