package model

import "maps"

// Counts is a number for each of some names, such as a job's tickets by peer.
// Most jobs have one name at a time, which needs no map. The zero Counts is empty.
type Counts struct {
	first  string
	count  int
	others map[string]int
}

// Of returns the number for a name.
func (c *Counts) Of(name string) int {
	if name == c.first {
		return c.count
	}
	return c.others[name]
}

// All yields each name whose number is not 0, with that number.
func (c *Counts) All(yield func(name string, n int) bool) {
	if c.count != 0 && !yield(c.first, c.count) {
		return
	}
	for name, n := range c.others {
		if !yield(name, n) {
			return
		}
	}
}

// Add changes the number for a name.
func (c *Counts) Add(name string, delta int) {
	if c.count == 0 && c.others[name] == 0 {
		c.first = name
	}
	if name == c.first {
		c.count += delta
		return
	}
	if c.others == nil {
		c.others = map[string]int{}
	}
	if c.others[name] += delta; c.others[name] == 0 {
		delete(c.others, name)
	}
}

// Empty reports whether every number is 0.
func (c *Counts) Empty() bool { return c.count == 0 && len(c.others) == 0 }

// Clone returns a copy that later changes to c do not affect.
func (c *Counts) Clone() Counts {
	switch {
	case c.Empty():
		return Counts{} // the name may be part of a whole record
	case len(c.others) == 0:
		return Counts{first: c.first, count: c.count}
	}
	return Counts{c.first, c.count, maps.Clone(c.others)}
}
