// Package wheel is a hierarchical time wheel: a queue of values that come out
// when their time has come.
//
// A Wheel reads no clock and starts no goroutine. Its owner sleeps until
// [Wheel.Next], then calls [Wheel.Pop] until nothing is due. The cost of a call
// depends neither on the number of waiting entries nor on how far time moved,
// except that overdue entries cost a logarithm of their own number.
package wheel

import (
	"math"
	"math/bits"
	"time"
)

const (
	slotBits      = 6
	slotsPerLevel = 1 << slotBits
	// Enough levels for any 64-bit tick, so there is no overflow list.
	levelCount = (64 + slotBits - 1) / slotBits
)

// A Wheel holds values until their time. Entries are ordered by millisecond of
// wall-clock time, and within a millisecond by when they were added.
//
// A Wheel keeps the memory of its fullest moment, and allocates only to grow
// past it. It is not safe for concurrent use.
type Wheel[T any] struct {
	// An entry sits on the level of the highest digit in which its tick differs
	// from cursor. So lower levels are wholly earlier than higher ones, and
	// entries of one tick always share a slot, which keeps them in order.
	cursor  uint64
	levels  [levelCount]level
	overdue overdueHeap // entries added with a tick before cursor

	entries []entry[T]
	free    int // first unused entry, or none
	count   int
}

const none = -1

type entry[T any] struct {
	at    time.Time
	tick  uint64
	next  int
	value T
}

type level struct {
	occupied uint64 // one bit per slot
	slots    [slotsPerLevel]slot
}

// A slot is a list of entries, valid only while its occupied bit is set.
type slot struct{ head, tail, earliest int }

// New returns an empty wheel whose hand points at now.
func New[T any](now time.Time) *Wheel[T] {
	return &Wheel[T]{cursor: tickOf(now), free: none}
}

// Len returns the number of entries.
func (w *Wheel[T]) Len() int { return w.count }

// Add stores v until at, which may be any time, past or future.
func (w *Wheel[T]) Add(at time.Time, v T) {
	tick := tickOf(at)
	// Round(0) drops the monotonic reading, which could disagree with the tick.
	id := w.store(entry[T]{at: at.Round(0), tick: tick, value: v})
	if tick < w.cursor {
		w.overdue.push(tick, id)
		return
	}
	w.place(id)
}

// Next returns the time of the first entry, which is the earliest time for
// which Pop succeeds. It reports false if the wheel is empty.
func (w *Wheel[T]) Next() (time.Time, bool) {
	if w.count == 0 {
		return time.Time{}, false
	}
	if id, ok := w.overdue.peek(); ok {
		return w.entries[id].at, true
	}
	depth, index := w.firstSlot()
	return w.entries[w.levels[depth].slots[index].earliest].at, true
}

// Pop removes and returns the first entry if its time is not after now. It is
// never early, however now moves between calls.
func (w *Wheel[T]) Pop(now time.Time) (T, bool) {
	at, ok := w.Next()
	if !ok {
		// Following the clock while empty undoes the effect of a jump ahead,
		// which would send every new entry to the overdue heap.
		w.cursor = tickOf(now)
	}
	if !ok || at.After(now) {
		var zero T
		return zero, false
	}
	if id, ok := w.overdue.pop(); ok {
		return w.release(id), true
	}
	return w.release(w.unlinkFirst()), true
}

func (w *Wheel[T]) place(id int) {
	e := &w.entries[id]
	e.next = none
	depth := (bits.Len64((e.tick^w.cursor)|1) - 1) / slotBits
	index := (e.tick >> (depth * slotBits)) % slotsPerLevel
	lvl := &w.levels[depth]
	s := &lvl.slots[index]
	if lvl.occupied&(1<<index) == 0 {
		lvl.occupied |= 1 << index
		*s = slot{head: id, tail: id, earliest: id}
		return
	}
	w.entries[s.tail].next = id
	s.tail = id
	if e.tick < w.entries[s.earliest].tick {
		s.earliest = id
	}
}

// firstSlot requires that some slot is occupied.
func (w *Wheel[T]) firstSlot() (depth, index int) {
	for w.levels[depth].occupied == 0 {
		depth++
	}
	return depth, bits.TrailingZeros64(w.levels[depth].occupied)
}

func (w *Wheel[T]) unlinkFirst() int {
	depth, index := w.firstSlot()
	if depth > 0 {
		w.cascade(depth, index)
		_, index = w.firstSlot()
	}
	s := &w.levels[0].slots[index]
	id := s.head
	s.head = w.entries[id].next
	s.earliest = s.head
	if s.head == none {
		w.levels[0].occupied &^= 1 << index
	}
	return id
}

// cascade moves the cursor to the earliest entry of the first slot, and spreads
// that slot over the levels below it.
func (w *Wheel[T]) cascade(depth, index int) {
	s := w.levels[depth].slots[index]
	w.levels[depth].occupied &^= 1 << index
	w.cursor = w.entries[s.earliest].tick
	for id := s.head; id != none; {
		next := w.entries[id].next
		w.place(id)
		id = next
	}
}

func (w *Wheel[T]) store(e entry[T]) int {
	w.count++
	id := w.free
	if id == none {
		w.entries = append(w.entries, e)
		return len(w.entries) - 1
	}
	w.free = w.entries[id].next
	w.entries[id] = e
	return id
}

func (w *Wheel[T]) release(id int) T {
	value := w.entries[id].value
	w.entries[id] = entry[T]{next: w.free}
	w.free = id
	w.count--
	return value
}

// tickOf maps times to unsigned milliseconds, keeping their order. It saturates
// some 292 million years from 1970, where UnixMilli would overflow.
func tickOf(t time.Time) uint64 {
	const maxSeconds = math.MaxInt64 / 1000
	switch seconds := t.Unix(); {
	case seconds >= maxSeconds:
		return math.MaxUint64
	case seconds <= -maxSeconds:
		return 0
	}
	return uint64(t.UnixMilli()) ^ 1<<63
}
