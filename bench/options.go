package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

type options struct {
	parts   []part
	systems []system
	ladder  []int
	// n replaces each part's own size, unless it is 0.
	n, peers, trials      int
	warmup, window        time.Duration
	fullAfter, fullWindow time.Duration
	steady                bool
	surge, memoryFor      time.Duration

	profileDir, jsonFile, chartFile string
	verbose                         bool
}

func parseOptions(args []string, log io.Writer) (options, error) {
	o := options{
		parts:   slices.DeleteFunc(slices.Clone(parts), func(p part) bool { return p.optional }),
		systems: allSystems,
		ladder:  []int{500, 1000, 1500, 2000, 3000, 5000, 10_000, 15_000, 20_000, 30_000, 40_000, 50_000, 100_000},
	}
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(log)
	flags.Func("only", "the `parts` to run, with commas; none only prints the -json file (default all but memory)", o.setParts)
	flags.Func("systems", fmt.Sprintf("the `systems` to compare, with commas (default %v)", allSystems), o.setSystems)
	flags.Func("ladder", fmt.Sprintf("the `steps` of N for capacity, with commas (default %v)", o.ladder), o.setLadder)
	flags.IntVar(&o.n, "n", 0, "jobs or shards, in place of each part's own number; a target is judged only at its own")
	flags.IntVar(&o.peers, "peers", fanoutPeers, "replica processes of the larger sharded run")
	flags.IntVar(&o.trials, "trials", 1, "trials of each figure, of which the median is reported; overload and memory run once")
	flags.DurationVar(&o.warmup, "warmup", 2*time.Second, "time from a cluster's start to its window")
	flags.DurationVar(&o.window, "window", 6*time.Second, "time measured in each trial, in whole seconds")
	flags.DurationVar(&o.fullAfter, "full-after", 115*time.Second, "-warmup for full history, which jobkit trims from 110 runs a job; 0 leaves it out")
	flags.DurationVar(&o.fullWindow, "full-window", 20*time.Second, "-window for full history; each job is trimmed about every 10 s")
	flags.BoolVar(&o.steady, "steady", false, "give jobkit full history in lateness, capacity and script too")
	flags.DurationVar(&o.surge, "surge", 20*time.Second, "length of the overload, in whole minutes if over one; ticks are dropped only once a minute behind")
	flags.DurationVar(&o.memoryFor, "memory-for", memoryRun, "length of the memory part")
	flags.StringVar(&o.profileDir, "profile", "", "write jobkit's CPU and heap profiles of each window to `dir`, and print Redis's commandstats")
	flags.StringVar(&o.jsonFile, "json", "", "keep the results in `file`, beside those that it has of other parts, and report them all")
	flags.StringVar(&o.chartFile, "chart", "", "write an SVG chart to `file`")
	flags.BoolVar(&o.verbose, "v", false, "show the replicas' logs")
	flags.Usage = func() {
		fmt.Fprintln(log, "Parts:")
		for _, p := range parts {
			fmt.Fprintf(log, "  %-9s %s\n", p.name, p.about)
		}
		fmt.Fprintln(log, "Flags:")
		flags.PrintDefaults()
	}
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("%q is not a flag: choose parts with -only, and put no spaces in a list", flags.Arg(0))
	case o.n < 0 || o.warmup < 0 || o.fullAfter < 0:
		return o, errors.New("-n, -warmup and -full-after cannot be negative")
	case o.trials < 1 || o.peers < 1:
		return o, errors.New("-trials and -peers must be at least 1")
	case min(o.window, o.fullWindow, o.surge, o.memoryFor) < time.Second:
		return o, errors.New("-window, -full-window, -surge and -memory-for must be at least 1s")
	case o.surge > 10*time.Minute:
		return o, errors.New("-surge must be at most 10m, for the recovery to end before its schedule comes round again")
	case o.steady && o.fullAfter == 0:
		return o, errors.New("-steady needs a -full-after above 0")
	}
	return o, nil
}

func splitList(list string) []string {
	return strings.FieldsFunc(strings.ToLower(list), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// choose returns the items that a list names, in their own order.
func choose[T any](list string, items []T, nameOf func(T) string) ([]T, error) {
	var known []string
	for _, item := range items {
		known = append(known, nameOf(item))
	}
	names := splitList(list)
	if len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(known, name) }) {
		return nil, fmt.Errorf("choose from %s", strings.Join(known, ", "))
	}
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !slices.Contains(names, nameOf(item)) }), nil
}

func (o *options) setParts(list string) (err error) {
	if o.parts = nil; !slices.Equal(splitList(list), []string{"none"}) {
		o.parts, err = choose(list, parts, func(p part) string { return p.name })
	}
	return err
}

func (o *options) setSystems(list string) (err error) {
	o.systems, err = choose(list, allSystems, func(s system) string { return string(s) })
	return err
}

func (o *options) setLadder(list string) error {
	o.ladder = nil
	for _, step := range splitList(list) {
		n, err := strconv.Atoi(step)
		if err != nil || n < 1 {
			return fmt.Errorf("%q is not a number of jobs", step)
		}
		o.ladder = append(o.ladder, n)
	}
	if len(o.ladder) == 0 {
		return errors.New("give at least one step")
	}
	slices.Sort(o.ladder)
	o.ladder = slices.Compact(o.ladder)
	return nil
}
