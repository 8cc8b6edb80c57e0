package route

import "slices"

// history is what a Router remembers about one job.
type history struct {
	kind kind
	// turn, modulo the number of peers, is where the next search starts.
	turn  uint64
	picks int64
	usage []usage // for LFU and LRU: one per peer of the latest pick, in order
}

type usage struct {
	name string
	// score is a count of picks for LFU, and the number of the latest for LRU.
	score int64
}

// takeTurn returns the peer with room that has the lowest cost. Ties go to
// whichever comes first after the previous choice.
func (h *history) takeTurn(peers []Peer, cost func(index int) int64) int {
	start := int(h.turn % uint64(len(peers)))
	chosen, skipped := -1, 0
	var lowest int64
	for step := range peers {
		i := start + step
		if i >= len(peers) {
			i -= len(peers)
		}
		if peers[i].Full {
			continue
		}
		if c := cost(i); chosen < 0 || c < lowest {
			chosen, skipped, lowest = i, step, c
		}
	}
	h.turn += uint64(skipped) + 1
	return chosen
}

func (h *history) leastFrequent(peers []Peer) int {
	h.align(peers)
	i := h.takeTurn(peers, h.score)
	h.usage[i].score++
	return i
}

func (h *history) leastRecent(peers []Peer) int {
	h.align(peers)
	i := h.takeTurn(peers, h.score)
	h.picks++
	h.usage[i].score = h.picks
	return i
}

func (h *history) score(index int) int64 { return h.usage[index].score }

// align makes usage parallel to peers. Those that left are forgotten, which
// bounds the state however often names change.
func (h *history) align(peers []Peer) {
	if slices.EqualFunc(h.usage, peers, func(u usage, p Peer) bool { return u.name == p.Name }) {
		return
	}
	const unknown = -1
	old, lowest := h.usage, int64(unknown)
	h.usage = make([]usage, len(peers))
	for i, p := range peers {
		for len(old) > 0 && old[0].name < p.Name {
			old = old[1:]
		}
		h.usage[i] = usage{name: p.Name, score: unknown}
		if len(old) > 0 && old[0].name == p.Name {
			h.usage[i], old = old[0], old[1:]
			if lowest == unknown || h.score(i) < lowest {
				lowest = h.score(i)
			}
		}
	}
	// Counted from zero, a new peer would get every task until it had caught up
	// with the whole past of the others.
	var newcomer int64
	if h.kind == lfu {
		newcomer = max(lowest, 0)
	}
	for i := range h.usage {
		if h.score(i) == unknown {
			h.usage[i].score = newcomer
		}
	}
}
