// Package shard splits data among the tasks of a run, and places those tasks on
// peers.
//
// Every task of a sharded run has the same Total and its own Index. Whichever of
// [Shard.Owns], [Shard.OwnsKey] and [Shard.Range] they all use, each item belongs
// to exactly one of them.
package shard

import (
	"hash/fnv"
	"strconv"
)

// A Shard is one of Total parts of some data. The zero Shard is the whole, like
// shard 0 of 1. A Shard whose Index is out of range owns nothing.
type Shard struct {
	// Index is the number of this part, from 0 to Total-1.
	Index int
	// Total is the number of parts.
	Total int
}

// Owns reports whether id modulo Total is Index. The remainder is never
// negative, so negative IDs have an owner too.
func (s Shard) Owns(id int64) bool {
	total := int64(s.total())
	remainder := id % total
	if remainder < 0 {
		remainder += total
	}
	return remainder == int64(s.Index)
}

// OwnsKey reports whether key hashes to this shard. The hash will never change:
// it is 64-bit FNV-1a of the key's bytes, then the SplitMix64 finalizer, modulo
// Total.
func (s Shard) OwnsKey(key string) bool {
	h := fnv.New64a()
	_, _ = h.Write([]byte(key)) // a hash never fails to write
	x := h.Sum64()
	// FNV's low bits depend only on the low bits of each byte.
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	x ^= x >> 31
	return int(x%uint64(s.total())) == s.Index
}

// Range returns this shard's part [from, to) of the half-open range [lo, hi).
// The parts follow each other in Index order, and differ in size by at most one.
// An empty part has from == to.
//
// Every shard must pass the same bounds, or items are skipped or handled twice.
// Take them from the run's Params or ScheduledAt, never from a fresh query such
// as max(id). Where that is not possible, use [Shard.Owns].
func (s Shard) Range(lo, hi int64) (from, to int64) {
	if hi <= lo || s.Index < 0 || s.Index >= s.total() {
		return lo, lo
	}
	// Unsigned, since the width may exceed the largest int64.
	width, total := uint64(hi)-uint64(lo), uint64(s.total())
	start := func(index uint64) int64 {
		return int64(uint64(lo) + index*(width/total) + min(index, width%total))
	}
	return start(uint64(s.Index)), start(uint64(s.Index) + 1)
}

// String returns Index and Total in the form "0/3".
func (s Shard) String() string {
	return strconv.Itoa(s.Index) + "/" + strconv.Itoa(s.total())
}

func (s Shard) total() int { return max(s.Total, 1) }
