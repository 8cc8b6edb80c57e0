package wheel

// overdueHeap orders the entries that lie behind the cursor, where no slot can
// hold them. It avoids container/heap, which allocates on every push.
type overdueHeap struct {
	items  []overdueItem
	pushes uint64
}

type overdueItem struct {
	tick, order uint64
	id          int
}

func (a overdueItem) before(b overdueItem) bool {
	return a.tick < b.tick || a.tick == b.tick && a.order < b.order
}

func (h *overdueHeap) push(tick uint64, id int) {
	h.pushes++
	h.items = append(h.items, overdueItem{tick: tick, order: h.pushes, id: id})
	for child := len(h.items) - 1; child > 0; {
		parent := (child - 1) / 2
		if !h.items[child].before(h.items[parent]) {
			return
		}
		h.items[child], h.items[parent] = h.items[parent], h.items[child]
		child = parent
	}
}

func (h *overdueHeap) peek() (id int, ok bool) {
	if len(h.items) == 0 {
		return none, false
	}
	return h.items[0].id, true
}

func (h *overdueHeap) pop() (id int, ok bool) {
	if id, ok = h.peek(); !ok {
		return none, false
	}
	size := len(h.items) - 1
	h.items[0] = h.items[size]
	h.items = h.items[:size]
	for parent, child := 0, 1; child < size; parent, child = child, 2*child+1 {
		if child+1 < size && h.items[child+1].before(h.items[child]) {
			child++
		}
		if !h.items[child].before(h.items[parent]) {
			break
		}
		h.items[child], h.items[parent] = h.items[parent], h.items[child]
	}
	return id, true
}
