package ledger

// Holdings counts a job's tickets by peer ID. Most jobs have one at a time, which needs no map.
type Holdings struct {
	first  string
	count  int
	others map[string]int
}

// Of returns the number of tickets that a peer holds.
func (h *Holdings) Of(peer string) int {
	if peer == h.first {
		return h.count
	}
	return h.others[peer]
}

// All yields each peer that holds tickets, with their number.
func (h *Holdings) All(yield func(peer string, n int) bool) {
	if h.count > 0 && !yield(h.first, h.count) {
		return
	}
	for peer, n := range h.others {
		if !yield(peer, n) {
			return
		}
	}
}

func (h *Holdings) add(peer string, delta int) {
	if h.count == 0 && h.others[peer] == 0 {
		h.first = peer
	}
	if peer == h.first {
		h.count += delta
		return
	}
	if h.others == nil {
		h.others = map[string]int{}
	}
	if h.others[peer] += delta; h.others[peer] == 0 {
		delete(h.others, peer)
	}
}
