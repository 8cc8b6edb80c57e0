package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"
)

const (
	// sameWithin is the ratio up to which two noisy figures count as the same.
	sameWithin = 1.1
	// historyCap is the default of jobkit's Retention.Bytes.
	historyCap = 256 << 20
)

// verdict says whether a target is met.
type verdict string

const (
	met        verdict = "yes"
	notMet     verdict = "**no**"
	otherSize  verdict = "not judged at this size"
	incomplete verdict = "not judged: a figure is missing"
)

// judge gives a verdict only at the target's own size, and if all that it rests on was measured.
func judge(atSize, reached bool, figures ...float64) verdict {
	switch {
	case !atSize:
		return otherSize
	case slices.ContainsFunc(figures, math.IsNaN):
		return incomplete
	case reached:
		return met
	}
	return notMet
}

// target is one row of the report's first table.
type target struct {
	measure, aim, measured string
	verdict                verdict
}

func targets(r results) []target {
	return slices.Concat(cpuTargets(r), capacityTargets(r), latenessTargets(r), loneTargets(r), idleTargets(r),
		fanoutTargets(r), scriptTargets(r), overloadTargets(r), memoryTargets(r))
}

func cpuTargets(r results) (rows []target) {
	theirs := median(find(r.CPU, gocronSystem).Trials, load.cpuPerRun)
	for _, s := range r.CPU {
		if s.System != jobkitSystem {
			continue
		}
		ours, history := median(s.Trials, load.cpuPerRun), "fresh"
		if s.Full {
			history = "full"
		}
		row := target{
			fmt.Sprintf("CPU per run at N = %s, %s history", count(s.N), history), "8× less than gocron",
			fmt.Sprintf("%s; gocron %s: %s less", inMicros(ours), inMicros(theirs), times(theirs/ours)),
			judge(s.N == cpuJobs, theirs/ours >= 8 && s.keptUp(), ours, theirs),
		}
		if !s.keptUp() {
			row.measured += "; did not keep up"
		}
		if s.Full && slices.ContainsFunc(s.Trials, func(l load) bool { return !l.Trimmed }) {
			row.verdict = "not judged: nothing was trimmed"
		}
		rows = append(rows, row)
	}
	return rows
}

func describeHighest(steps []series, s system) string {
	switch n, topped := highest(steps, s); {
	case topped:
		return count(n) + " or more"
	case n > 0:
		return count(n)
	case find(steps, s).N > 0:
		return "under " + count(find(steps, s).N)
	}
	return "–"
}

func capacityTargets(r results) []target {
	if find(r.Capacity, jobkitSystem).N == 0 {
		return nil
	}
	ours, weTopped := highest(r.Capacity, jobkitSystem)
	theirs, theyTopped := highest(r.Capacity, gocronSystem)
	// Off either end of the ladder the ratio is only a bound, which settles the target if it is on the right side.
	ratio, bound := float64(ours)/float64(cmp.Or(theirs, find(r.Capacity, gocronSystem).N)), ""
	if atLeast := weTopped || theirs == 0; theyTopped || math.IsInf(ratio, 0) || atLeast && ratio < 10 {
		ratio = math.NaN()
	} else if atLeast {
		bound = " or more"
	}
	return []target{{
		"highest N with every tick started once, before the next", "10× gocron's",
		fmt.Sprintf("%s; gocron %s: %s", describeHighest(r.Capacity, jobkitSystem), describeHighest(r.Capacity, gocronSystem), figure(ratio, "×"+bound)),
		judge(true, ratio >= 10, ratio),
	}}
}

func latenessTargets(r results) []target {
	s := find(r.Lateness, jobkitSystem)
	if s.N == 0 {
		return nil
	}
	ours := median(s.Trials, load.p99)
	gocron, robfig := median(find(r.Lateness, gocronSystem).Trials, load.p99), median(find(r.Lateness, robfigSystem).Trials, load.p99)
	return []target{{
		"lateness p99 at N = " + count(s.N), "a quarter of gocron's",
		fmt.Sprintf("%s: %s gocron's %s, %s robfig's %s", inMillis(ours), times(ours/gocron), inMillis(gocron), times(ours/robfig), inMillis(robfig)),
		judge(s.N == latenessJobs, ours <= gocron/4 && s.keptUp(), ours, gocron),
	}}
}

func loneTargets(r results) []target {
	if len(r.Trigger) == 0 {
		return nil
	}
	s := find(r.Lone, jobkitSystem)
	lone := median(s.Trials, load.p50)
	p50, p99 := median(r.Trigger, func(s spread) float64 { return millis(s.P50) }), median(r.Trigger, func(s spread) float64 { return millis(s.P99) })
	return []target{
		{"lateness of a lone job", "under 5 ms at p50", inMillis(lone), judge(true, lone < 5 && s.keptUp(), lone)},
		{"Trigger to handler start", "under 5 ms at p50", fmt.Sprintf("%s; p99 %s", inMillis(p50), inMillis(p99)), judge(true, p50 < 5)},
	}
}

func idleTargets(r results) []target {
	if len(r.Idle) == 0 || r.Idle[0].System != jobkitSystem {
		return nil
	}
	s := r.Idle[0]
	measure, atSize := count(s.N)+" daily jobs, none due: ", s.N == idleJobs
	many, few := median(s.Trials, idle.commandRate), median(r.FewIdle.Trials, idle.commandRate)
	rss, startup := median(s.Trials, idle.rss), median(s.Trials, idle.startup)
	return []target{
		{
			measure + "Redis traffic", "that of 10 jobs, within a tenth",
			fmt.Sprintf("%s commands a second; 10 jobs %s: %.2f×", figure(many, ""), figure(few, ""), many/few), judge(atSize, many <= few*sameWithin),
		},
		{measure + "largest replica", "under 150 MiB", inMebibytes(rss), judge(atSize, rss < 150)},
		{measure + "start", "running within 3 s", figure(startup, " s"), judge(atSize, startup <= 3)},
	}
}

func fanoutTargets(r results) []target {
	small, large := r.SmallFanout, r.LargeFanout
	if large.Shards == 0 {
		return nil
	}
	ratio := large.cpuPerTask() / small.cpuPerTask()
	return []target{{
		fmt.Sprintf("CPU per task, %s shards on %d peers", count(large.Shards), large.Peers),
		fmt.Sprintf("within 2× that of %s on %d", count(small.Shards), small.Peers),
		fmt.Sprintf("%s against %s: %s", inMicros(large.cpuPerTask()), inMicros(small.cpuPerTask()), times(ratio)),
		judge(large.Shards == fanoutShards && large.Peers == fanoutPeers, ratio <= 2),
	}}
}

func longestScript(c cost) float64 { return millis(c.LongestScript) }

// scriptTargets takes the worst of the script part, the sharded run, and every other load that jobkit carried.
func scriptTargets(r results) []target {
	if len(r.Script) == 0 {
		return nil
	}
	worst, where := -1.0, ""
	for _, s := range slices.Concat(r.Script, slices.DeleteFunc(r.loads(), func(s series) bool { return s.System != jobkitSystem || !s.keptUp() })) {
		if ms := median(s.Trials, func(l load) float64 { return longestScript(l.cost) }); ms > worst {
			usual := median(s.Trials, func(l load) float64 { return millis(l.UsualLongestScript) })
			worst, where = ms, fmt.Sprintf("at N = %s, where a second's longest is usually %s", count(s.N), scriptTime(usual))
		}
	}
	if ms := median(r.LargeFanout.Trials, longestScript); ms > worst {
		worst, where = ms, fmt.Sprintf("with %s shards", count(r.LargeFanout.Shards))
	}
	return []target{{"longest script", "10 ms, within a tenth", scriptTime(worst) + ", " + where, judge(r.Script[0].N == scriptJobs, worst <= 10*sameWithin)}}
}

func overloadTargets(r results) []target {
	o := r.Overload
	if o.N == 0 {
		return nil
	}
	// A surge that was carried shows nothing about falling behind, though it can still show a fault.
	unlessCarried := func(reached bool) verdict {
		if reached && o.LatestStart < time.Second {
			return "not judged: it never fell behind"
		}
		return judge(true, reached)
	}
	recovery := "never kept up again"
	if o.Recovered {
		recovery = "on time again after " + figure(o.Recovery.Seconds(), " s")
	}
	most := peak(o.Footprints)
	return []target{
		{
			fmt.Sprintf("overload, N = %s for %.0f s: lease", count(o.N), o.Surge.Seconds()), "kept",
			fmt.Sprintf("lost %d times", o.LeaseChanges), unlessCarried(o.LeaseChanges == 0),
		},
		{
			"overload: order", "each job's ticks start in order, once",
			fmt.Sprintf("up to %s behind; %s out of order, %s repeated", figure(o.LatestStart.Seconds(), " s"), count(o.OutOfOrder), count(o.Repeated)),
			unlessCarried(o.OutOfOrder == 0 && o.Repeated == 0),
		},
		{
			"overload: records", "a tick starts, or is recorded as skipped or missed",
			fmt.Sprintf("%s of %s ticks did not start, in %s gaps; %s skipped and %s missed records; %s of %s audited ticks unaccounted for",
				count(o.Unstarted), count(o.Due), count(o.Gaps), count(o.SkippedRuns), count(o.MissedRuns), count(o.Unaccounted), count(o.Audited)),
			unlessCarried(o.accounted()),
		},
		{"overload: memory", "history within a tenth of its 256 MiB", "at most: " + describeFootprint(most), unlessCarried(withinCap(most))},
		{"overload: recovery", "keeps up once the load is a quarter", recovery, unlessCarried(o.Recovered)},
	}
}

// accounted is exact for the audited jobs, and for all jobs while no record stands for several ticks.
func (o overload) accounted() bool {
	return o.Unaccounted == 0 && o.Gaps <= o.SkippedRuns+o.MissedRuns && (o.MissedRuns > 0 || o.Unstarted == o.SkippedRuns)
}

func withinCap(f footprint) bool { return float64(f.History) <= historyCap*sameWithin }

func memoryTargets(r results) []target {
	e := r.Memory
	if e.N == 0 {
		return nil
	}
	middle, last := e.thirds()
	rss, redis := float64(last.RSS)/float64(middle.RSS), float64(last.RedisMemory)/float64(middle.RedisMemory)
	length := time.Duration(e.Load.Due/int64(e.N)) * time.Second
	return []target{{
		fmt.Sprintf("memory over %.0f s at N = %s", length.Seconds(), count(e.N)), "the last third's peak within a tenth of the middle third's",
		fmt.Sprintf("%s; replica %.2f×, Redis %.2f×; %s ticks missed", describeFootprint(last), rss, redis, count(e.Load.Missed)),
		judge(e.N == memoryJobs && length >= memoryRun, max(rss, redis) <= sameWithin && withinCap(last) && e.Load.Missed == 0),
	}}
}
