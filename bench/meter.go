package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// slowScript is the shortest script that Redis logs. Logging them all would add to its CPU time.
	slowScript    = 500 * time.Microsecond
	slowlogLength = 100_000
)

// cost is what a cluster used between two instants.
type cost struct {
	From, To             time.Time
	ReplicaCPU, RedisCPU time.Duration
	// Commands includes those that scripts ran.
	Commands, RoundTrips, NetworkBytes int64
	// RSS is the largest replica's, and RedisMemory is used_memory, both at the end.
	RSS, RedisMemory int64
	// LongestScript is by the wall clock, so it includes time that Redis waited for a core.
	// UsualLongestScript, the median of each second's longest, is less open to that.
	LongestScript, UsualLongestScript time.Duration
}

func (c cost) perSecond(n int64) float64 { return float64(n) / c.To.Sub(c.From).Seconds() }

// commandStat is one line of INFO commandstats.
type commandStat struct{ calls, micros int64 }

// reading is the counters of a cluster at one instant.
type reading struct {
	at time.Time
	// replicas has the sums, and the largest RSS.
	replicas                  Usage
	redisCPU                  time.Duration
	redisMemory, networkBytes int64
	commands                  map[string]commandStat
}

func (c *cluster) read(ctx context.Context) (reading, error) {
	r := reading{at: time.Now()}
	info, err := c.redis.Info(ctx, "all").Result()
	if err != nil {
		return r, err
	}
	if err := r.parseInfo(info); err != nil {
		return r, err
	}
	if c.system == robfigSystem {
		r = reading{at: r.at} // it has no use for Redis, so the idle server is no cost of its
	}
	usages, err := callAll[Usage](ctx, c, "Usage", noArgument)
	for _, u := range usages {
		r.replicas = Usage{r.replicas.CPU + u.CPU, r.replicas.RoundTrips + u.RoundTrips, max(r.replicas.RSS, u.RSS)}
	}
	return r, err
}

func (r *reading) parseInfo(info string) error {
	r.commands = map[string]commandStat{}
	for line := range strings.Lines(info) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		var number float64
		var err error
		switch key {
		case "used_cpu_sys", "used_cpu_user":
			number, err = strconv.ParseFloat(value, 64)
			r.redisCPU += time.Duration(number * float64(time.Second))
		case "total_net_input_bytes", "total_net_output_bytes":
			number, err = strconv.ParseFloat(value, 64)
			r.networkBytes += int64(number)
		case "used_memory":
			r.redisMemory, err = strconv.ParseInt(value, 10, 64)
		}
		// INFO and SLOWLOG are the benchmark's own.
		if name, ok := strings.CutPrefix(key, "cmdstat_"); ok && name != "info" && !strings.HasPrefix(name, "slowlog") {
			var stat commandStat
			_, err = fmt.Sscanf(value, "calls=%d,usec=%d", &stat.calls, &stat.micros)
			r.commands[name] = stat
		}
		if err != nil {
			return fmt.Errorf("read %s in Redis's INFO: %w", key, err)
		}
	}
	return nil
}

// measure returns the cost of whatever the cluster does while during runs. The label names its profiles.
func (c *cluster) measure(ctx context.Context, label string, during func() error) (cost, error) {
	endProfile, err := c.beginProfile(ctx, label)
	if err != nil {
		return cost{}, err
	}
	if err := c.redis.Do(ctx, "slowlog", "reset").Err(); err != nil {
		return cost{}, err
	}
	clear(c.longest)
	before, err := c.read(ctx)
	if err != nil {
		return cost{}, err
	}
	if err := during(); err != nil {
		return cost{}, err
	}
	after, err := c.read(ctx)
	if err != nil {
		return cost{}, err
	}
	if err := c.drainSlowlog(ctx); err != nil {
		return cost{}, err
	}
	longest := make([]time.Duration, max(len(c.longest), int(after.at.Sub(before.at).Round(time.Second)/time.Second)))
	copy(longest, slices.Collect(maps.Values(c.longest)))
	slices.Sort(longest)
	used := cost{
		From: before.at, To: after.at,
		ReplicaCPU: after.replicas.CPU - before.replicas.CPU, RedisCPU: after.redisCPU - before.redisCPU,
		RoundTrips: after.replicas.RoundTrips - before.replicas.RoundTrips, NetworkBytes: after.networkBytes - before.networkBytes,
		RSS: after.replicas.RSS, RedisMemory: after.redisMemory,
		LongestScript: percentile(longest, 100), UsualLongestScript: percentile(longest, 50),
	}
	commands := map[string]commandStat{}
	for name, stat := range after.commands {
		if was := before.commands[name]; stat.calls > was.calls {
			commands[name] = commandStat{stat.calls - was.calls, stat.micros - was.micros}
			used.Commands += stat.calls - was.calls
		}
	}
	return used, endProfile(commands)
}

// drainSlowlog moves Redis's log of slow scripts into longest, which also keeps it out of used_memory.
func (c *cluster) drainSlowlog(ctx context.Context) error {
	entries, err := c.redis.SlowLogGet(ctx, slowlogLength).Result()
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if strings.HasPrefix(strings.ToLower(entry.Args[0]), "eval") {
			c.longest[entry.Time.Unix()] = max(c.longest[entry.Time.Unix()], entry.Duration)
		}
	}
	return c.redis.Do(ctx, "slowlog", "reset").Err()
}

func (c *cluster) beginProfile(ctx context.Context, label string) (end func(map[string]commandStat) error, err error) {
	if c.profileDir == "" || c.system != jobkitSystem {
		return func(map[string]commandStat) error { return nil }, nil
	}
	if err := os.MkdirAll(c.profileDir, 0o755); err != nil {
		return nil, err
	}
	peers, err := c.operator.Peers(ctx)
	if err != nil {
		return nil, err
	}
	// The leader's files have the same name in every run, whichever replica it was.
	role := map[string]string{}
	for _, peer := range peers {
		if peer.Leader {
			role[peer.Name] = "leader"
		}
	}
	prefix := func(name string) string { return filepath.Join(c.profileDir, label+"-"+cmp.Or(role[name], name)) }
	_, err = callAll[struct{}](ctx, c, "BeginProfile", prefix)
	return func(commands map[string]commandStat) error {
		c.printCommands(label, commands)
		_, err := callAll[struct{}](ctx, c, "EndProfile", prefix)
		return err
	}, err
}

func (c *cluster) printCommands(label string, commands map[string]commandStat) {
	c.progress("commandstats of %s (a script's time includes its commands'):", label)
	for _, name := range slices.SortedFunc(maps.Keys(commands), func(a, b string) int { return cmp.Compare(commands[b].micros, commands[a].micros) }) {
		stat := commands[name]
		c.progress("  %-18s %9d calls %9.1f ms %9.1f µs each", name, stat.calls, float64(stat.micros)/1000, float64(stat.micros)/float64(stat.calls))
	}
}

// footprint is a cluster's memory at one instant.
type footprint struct {
	At time.Time
	// RSS is the largest replica's. History is what counts towards jobkit's Retention.Bytes.
	RSS, RedisMemory, History int64
}

func (c *cluster) footprint(ctx context.Context) (footprint, error) {
	if err := c.drainSlowlog(ctx); err != nil {
		return footprint{}, err
	}
	r, err := c.read(ctx)
	if err != nil {
		return footprint{}, err
	}
	stats, err := c.operator.Stats(ctx)
	return footprint{r.at, r.replicas.RSS, r.redisMemory, stats.Bytes}, err
}

// peak returns the most of each kind of memory.
func peak(footprints []footprint) (most footprint) {
	for _, f := range footprints {
		most = footprint{RSS: max(most.RSS, f.RSS), RedisMemory: max(most.RedisMemory, f.RedisMemory), History: max(most.History, f.History)}
	}
	return most
}
