package route

import (
	"math/rand/v2"
	"slices"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const maxJobs = 1 << 17

// A Peer is a candidate for a task.
type Peer struct {
	// Name orders the peer and places it in the hash. Peers that share a name
	// are told apart by their order, which the caller must keep stable.
	Name string
	// Running is the number of tasks that the peer has, of all jobs.
	Running int
	// Busy reports that the job being routed has a task on the peer.
	Busy bool
	// Full reports that the peer can take no more tasks of this job.
	Full bool
}

// A Router applies strategies. It remembers its past choices for the 131,072
// jobs it routed most recently; a job it has forgotten starts afresh. It is not
// safe for concurrent use.
type Router struct {
	jobs *simplelru.LRU[string, *history]
}

// NewRouter returns a router that has made no choices yet.
func NewRouter() *Router {
	jobs, _ := simplelru.NewLRU[string, *history](maxJobs, nil) // fails only for a size below 1
	return &Router{jobs: jobs}
}

// Pick returns the index of the peer that gets the next task of job. The peers
// must be the reachable ones, sorted by Name. If ok is false the task must wait,
// and no turn was used.
func (r *Router) Pick(s Strategy, job string, peers []Peer) (index int, ok bool) {
	if !slices.ContainsFunc(peers, hasRoom) {
		return 0, false
	}
	index = r.choose(s.kind, job, peers)
	if index < 0 || peers[index].Full {
		return 0, false
	}
	return index, true
}

// choose requires a peer with room. It returns -1 or a full peer to wait.
func (r *Router) choose(k kind, job string, peers []Peer) int {
	switch k {
	case first:
		return 0
	case last:
		return len(peers) - 1
	case consistentHash:
		return highestWeight(job, peers)
	case random:
		return anyWithRoom(peers)
	case failover:
		return slices.IndexFunc(peers, hasRoom)
	case busyover:
		return slices.IndexFunc(peers, func(p Peer) bool { return !p.Busy && !p.Full })
	case leastActive:
		return r.historyOf(job, k).takeTurn(peers, func(i int) int64 { return int64(peers[i].Running) })
	case lfu:
		return r.historyOf(job, k).leastFrequent(peers)
	case lru:
		return r.historyOf(job, k).leastRecent(peers)
	default:
		return r.historyOf(job, k).takeTurn(peers, func(int) int64 { return 0 })
	}
}

func (r *Router) historyOf(job string, k kind) *history {
	h, known := r.jobs.Get(job)
	if !known {
		h = &history{}
		r.jobs.Add(job, h)
	}
	if !known || h.kind != k {
		// Half the hash leaves the turn room to grow without wrapping.
		*h = history{kind: k, turn: hashName(job) >> 1}
	}
	return h
}

func hasRoom(p Peer) bool { return !p.Full }

func anyWithRoom(peers []Peer) int {
	chosen, seen := -1, 0
	for i, p := range peers {
		if p.Full {
			continue
		}
		if seen++; rand.IntN(seen) == 0 {
			chosen = i
		}
	}
	return chosen
}

// highestWeight is rendezvous hashing. Unlike a ring, it is even for few peers
// and has nothing to rebuild when they change.
func highestWeight(job string, peers []Peer) int {
	jobHash := hashName(job)
	var chosen int
	var highest, namesakes uint64
	for i, p := range peers {
		if i > 0 && p.Name == peers[i-1].Name {
			namesakes++
		} else {
			namesakes = 0
		}
		weight := mix(jobHash ^ mix(hashName(p.Name)+namesakes))
		if weight > highest {
			chosen, highest = i, weight
		}
	}
	return chosen
}
