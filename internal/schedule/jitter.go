package schedule

import "time"

// Jitter returns a job's delay for one tick: whole milliseconds in [0, limit),
// or 0 if limit is not positive. Leaders of different versions must agree on
// it, so the hash must never change.
func Jitter(job string, tick time.Time, limit time.Duration) time.Duration {
	if limit <= 0 {
		return 0
	}
	// FNV-1a over the name.
	hash := uint64(0xcbf29ce484222325)
	for i := range len(job) {
		hash = (hash ^ uint64(job[i])) * 0x100000001b3
	}
	hash = scramble(scramble(hash) + uint64(tick.UnixMilli()))
	choices := uint64((limit-1)/time.Millisecond) + 1
	return time.Duration(hash%choices) * time.Millisecond
}

// scramble is the SplitMix64 finalizer, which parts near-equal inputs.
func scramble(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
