package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// report renders the targets, the figures behind them, and how they were measured.
func report(r results) string {
	if len(r.Methods) == 0 {
		return "Nothing has been measured.\n"
	}
	var rows [][]string
	for _, t := range targets(r) {
		rows = append(rows, []string{t.measure, t.aim, t.measured, string(t.verdict)})
	}
	return table("Targets", []string{"measure", "target", "jobkit", "met"}, rows) + loadTables(r) + idleTable(r) + fanoutTable(r) + methods(r)
}

func loadTables(r results) string {
	all := r.loads()
	slices.SortStableFunc(all, func(a, b series) int { return cmp.Compare(a.N, b.N) })
	var timing, costs [][]string
	for _, s := range all {
		var total tally
		for _, l := range s.Trials {
			total.Due, total.Missed, total.Repeated = total.Due+l.Due, total.Missed+l.Missed, total.Repeated+l.Repeated
		}
		of := func(value func(load) float64) float64 { return median(s.Trials, value) }
		timing = append(timing, []string{
			count(s.N), s.name(), count(total.Due), count(total.Missed), count(total.Repeated),
			inMillis(of(load.p50)), inMillis(of(load.p99)), inMillis(of(func(l load) float64 { return millis(l.Lateness.Max) })),
			string(judge(true, s.keptUp())),
		})
		costs = append(costs, []string{
			count(s.N), s.name(),
			inMicros(of(func(l load) float64 { return l.perRun(micros(l.ReplicaCPU)) })),
			inMicros(of(func(l load) float64 { return l.perRun(micros(l.RedisCPU)) })),
			inMicros(of(load.cpuPerRun)),
			figure(of(func(l load) float64 { return l.perRun(float64(l.Commands)) }), ""),
			figure(of(func(l load) float64 { return l.perRun(float64(l.RoundTrips)) }), ""),
			inMebibytes(of(func(l load) float64 { return mebibytes(l.RSS) })),
			inMebibytes(of(func(l load) float64 { return mebibytes(l.RedisMemory) })),
			scriptTime(of(func(l load) float64 { return longestScript(l.cost) })),
			scriptTime(of(func(l load) float64 { return millis(l.UsualLongestScript) })),
		})
	}
	return table("N jobs due on every second", []string{"N", "system", "ticks", "missed", "repeated", "late p50", "p99", "max", "kept up"}, timing) +
		table("Cost per run, and memory", []string{
			"N", "system", "replicas' CPU", "Redis's CPU", "both", "commands", "round trips", "largest RSS", "used_memory", "longest script", "in a usual second",
		}, costs)
}

func idleTable(r results) string {
	var rows [][]string
	for _, s := range append([]idleSeries{r.FewIdle}, r.Idle...) {
		if s.N == 0 {
			continue
		}
		of := func(value func(idle) float64) float64 { return median(s.Trials, value) }
		rows = append(rows, []string{
			count(s.N), string(s.System), figure(of(idle.startup), " s"), figure(of(idle.commandRate), ""),
			figure(of(func(i idle) float64 { return i.perSecond(i.NetworkBytes) / 1024 }), " KiB"),
			inMillis(of(func(i idle) float64 { return i.perSecond((i.ReplicaCPU + i.RedisCPU).Microseconds()) / 1000 })),
			inMebibytes(of(idle.rss)), inMebibytes(of(func(i idle) float64 { return mebibytes(i.RedisMemory) })),
		})
	}
	return table("Daily jobs, none due", []string{"jobs", "system", "start", "commands a second", "Redis traffic a second", "CPU a second", "largest RSS", "used_memory"}, rows)
}

func fanoutTable(r results) string {
	var rows [][]string
	for _, f := range []fanout{r.SmallFanout, r.LargeFanout} {
		if f.Shards == 0 {
			continue
		}
		rows = append(rows, []string{
			count(f.Shards), count(f.Peers),
			inMillis(median(f.Trials, func(c cost) float64 { return millis(c.To.Sub(c.From)) / fanoutsPerTrial })),
			inMicros(f.perTask(func(c cost) float64 { return micros(c.ReplicaCPU) })),
			inMicros(f.perTask(func(c cost) float64 { return micros(c.RedisCPU) })),
			figure(f.perTask(func(c cost) float64 { return float64(c.Commands) }), ""),
			scriptTime(median(f.Trials, longestScript)),
		})
	}
	return table("Sharded runs", []string{"shards", "peers", "time a run", "replicas' CPU a task", "Redis's CPU a task", "commands a task", "longest script"}, rows)
}

func methods(r results) string {
	text := fmt.Sprintf("## Method\n\n- Hardware: %s, shared by the replicas and Redis.\n- Versions: %s.\n", r.Hardware, r.Versions) +
		"- Each trial has a fresh Redis without persistence, and three replica processes (robfig/cron: one). Handlers only note their start.\n" +
		"- Ticks are summed over the trials; other figures are medians. A tick is missed if it has not started a second after the window.\n" +
		"- Commands include those inside scripts. A script's time is by the wall clock, so it includes any wait for a core.\n"
	var order []string
	sharing := map[string][]string{}
	for _, p := range parts {
		if method, ok := r.Methods[p.name]; ok {
			if sharing[method] = append(sharing[method], p.name); len(sharing[method]) == 1 {
				order = append(order, method)
			}
		}
	}
	for _, method := range order {
		text += fmt.Sprintf("- %s: %s.\n", strings.Join(sharing[method], ", "), method)
	}
	return text
}
