package main

import (
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"
)

const (
	app          = "bench"
	triggeredJob = "triggered"
)

// Workload is what every replica declares. Jobs are numbered from 0, in the order of these fields.
type Workload struct {
	// EverySecond jobs are all due on each second.
	EverySecond int
	// Surging jobs follow SurgeSpec.
	Surging   int
	SurgeSpec string
	// Daily jobs are spread over the hour DailyHour, in UTC.
	Daily, DailyHour int
	// Shards, unless it is 0, adds the triggeredJob with that many.
	Shards int
}

func (w Workload) jobs() int { return w.EverySecond + w.Surging + w.Daily }

// specs lists each job's number and its cron spec, in six fields.
func (w Workload) specs() iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for job := range w.jobs() {
			spec := "* * * * * *"
			if job >= w.EverySecond+w.Surging {
				spec = fmt.Sprintf("%d %d %d * * *", job%60, job/60%60, w.DailyHour)
			} else if job >= w.EverySecond {
				spec = w.SurgeSpec
			}
			if !yield(job, spec) {
				return
			}
		}
	}
}

// sample returns up to n job numbers, evenly spread from the first to the last.
func (w Workload) sample(n int) []int {
	jobs := make([]int, min(n, w.jobs()))
	for i := range jobs {
		jobs[i] = i * (w.jobs() - 1) / max(len(jobs)-1, 1)
	}
	return jobs
}

func jobName(job int) string { return fmt.Sprintf("job-%07d", job) }

// planSurge returns a spec that is due on each second of one span, and not again for an hour.
// So the load falls by itself, with no operation that would have to get through it.
// A length over a minute is cut to whole minutes, which is all that one spec can say.
func planSurge(earliest time.Time, length time.Duration) (span, string) {
	from, seconds := earliest.Unix()+1, int64(length/time.Second)
	if second := from % 60; second > 0 && second+seconds > 60 {
		from += 60 - second
	}
	if seconds < 60 {
		return span{from, from + seconds}, fmt.Sprintf("%d-%d %d * * * *", from%60, from%60+seconds-1, from/60%60)
	}
	minutes := make([]string, seconds/60)
	for i := range minutes {
		minutes[i] = strconv.Itoa((int(from/60) + i) % 60)
	}
	return span{from, from + seconds/60*60}, "* " + strings.Join(minutes, ",") + " * * * *"
}
