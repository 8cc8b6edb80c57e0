// Package route decides which peer gets a task.
//
// A [Strategy] names a rule, and a [Router] applies it to a list of candidates.
// Nothing here does I/O: the caller says which peers are reachable and how
// loaded they are.
//
// [First], [Last] and [ConsistentHash] tie a job to one peer, and wait when that
// peer is full. The other strategies pass over a full peer.
package route

import (
	"fmt"
	"strings"
	"unicode"
)

// A Strategy is a rule for choosing a peer. Strategies can be compared with ==.
// The zero value is [RoundRobin].
type Strategy struct{ kind kind }

type kind uint8

const (
	roundRobin kind = iota
	first
	last
	random
	consistentHash
	lfu
	lru
	leastActive
	failover
	busyover
	kindCount
)

// RoundRobin gives a job's tasks to each peer in turn. Where a job starts
// depends on its name, so jobs that fire together spread out.
func RoundRobin() Strategy { return Strategy{roundRobin} }

// First always chooses the first peer by name, and waits while it is full.
func First() Strategy { return Strategy{first} }

// Last always chooses the last peer by name, and waits while it is full.
func Last() Strategy { return Strategy{last} }

// Random chooses any peer that is not full, with equal chance.
func Random() Strategy { return Strategy{random} }

// ConsistentHash keeps a job on one peer, chosen by the names of both, and waits
// while that peer is full. When a peer joins or leaves, the only jobs that move
// are those it gains or had. Peers that share a name are known by their order,
// so jobs may also move among those.
func ConsistentHash() Strategy { return Strategy{consistentHash} }

// LFU chooses the peer that was chosen least often for this job, so a peer that
// was full catches up. A peer that joins starts level with the least used one.
func LFU() Strategy { return Strategy{lfu} }

// LRU chooses the peer that has gone longest without being chosen for this job.
// A peer that joins goes first.
func LRU() Strategy { return Strategy{lru} }

// LeastActive chooses the peer with the fewest running tasks, of any job. Tied
// peers take turns.
func LeastActive() Strategy { return Strategy{leastActive} }

// Failover chooses the first peer by name that is reachable and not full.
func Failover() Strategy { return Strategy{failover} }

// Busyover chooses the first peer by name that has no task of this job and is
// not full, and waits if there is none.
func Busyover() Strategy { return Strategy{busyover} }

// String returns the strategy's name, such as "round-robin". [Parse] accepts it.
func (s Strategy) String() string {
	return [kindCount]string{
		roundRobin:     "round-robin",
		first:          "first",
		last:           "last",
		random:         "random",
		consistentHash: "consistent-hash",
		lfu:            "lfu",
		lru:            "lru",
		leastActive:    "least-active",
		failover:       "failover",
		busyover:       "busyover",
	}[s.kind]
}

// Parse returns the strategy with the given name, ignoring case, spaces, hyphens
// and underscores. It also accepts XXL-JOB's names, such as ROUND and
// LEAST_FREQUENTLY_USED.
func Parse(name string) (Strategy, error) {
	folded := fold(name)
	switch folded {
	case "round":
		return RoundRobin(), nil
	case "leastfrequentlyused":
		return LFU(), nil
	case "leastrecentlyused":
		return LRU(), nil
	case "broadcast", "shardingbroadcast":
		return Strategy{}, fmt.Errorf("%q is not a route, which chooses one peer: use the Broadcast option, or one of %s", name, allNames())
	}
	for k := range kindCount {
		if s := (Strategy{k}); fold(s.String()) == folded {
			return s, nil
		}
	}
	return Strategy{}, fmt.Errorf("unknown route %q: use one of %s", name, allNames())
}

func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '_' || unicode.IsSpace(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

func allNames() string {
	var names []string
	for k := range kindCount {
		names = append(names, Strategy{k}.String())
	}
	return strings.Join(names, ", ")
}
