package record

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"
)

// ErrUnreadable is returned for a record that is damaged.
var ErrUnreadable = errors.New("the stored record is unreadable")

// A record is a fixed series of varints and length-prefixed strings. A later
// release may append fields; whatever follows the known ones is kept as a tail.
type encoder struct {
	record []byte
	// If chunkSize is set, records share allocations of that size, of which chunk is the latest.
	chunkSize int
	chunk     strings.Builder
}

func (e *encoder) count(n int)  { e.int(int64(n)) }
func (e *encoder) byte(b byte)  { e.record = append(e.record, b) }
func (e *encoder) raw(s string) { e.record = append(e.record, s...) }

// int has a short cut for 0, which most fields are.
func (e *encoder) int(n int64) {
	if n == 0 {
		e.byte(0)
	} else {
		e.record = binary.AppendVarint(e.record, n)
	}
}

func (e *encoder) text(s string) {
	if e.count(len(s)); s != "" {
		e.raw(s)
	}
}

func (e *encoder) flag(set bool) {
	if set {
		e.byte(1)
	} else {
		e.byte(0)
	}
}

// nested writes what fill does as one string, so that it can have a tail of its own.
func (e *encoder) nested(fill func()) {
	start := len(e.record)
	e.byte(0)
	fill()
	var prefix [binary.MaxVarintLen64]byte
	size := len(e.record) - start - 1
	n := binary.PutVarint(prefix[:], int64(size))
	if e.record[start] = prefix[0]; n > 1 {
		e.record = slices.Insert(e.record, start+1, prefix[1:n]...)
	}
}

func (e *encoder) texts(list []string) {
	e.count(len(list))
	for _, s := range list {
		e.text(s)
	}
}

// extensionMark starts the fields that this release appends to a record of the first release, which keeps them as its tail.
const extensionMark = "\x02"

// extension appends those fields, unless they are not needed, and then the tail that a newer release has left.
func (e *encoder) extension(needed bool, tail string, fill func()) {
	if needed || tail != "" {
		e.raw(extensionMark)
		e.nested(fill)
	}
	e.raw(tail)
}

// take returns the record and empties the encoder for the next one.
func (e *encoder) take() string {
	record := e.record
	if e.record = record[:0]; len(record) > e.chunkSize/8 {
		return string(record)
	}
	if e.chunk.Cap()-e.chunk.Len() < len(record) {
		e.chunk.Reset()
		e.chunk.Grow(e.chunkSize)
	}
	e.chunk.Write(record)
	return e.chunk.String()[e.chunk.Len()-len(record):]
}

// decoder returns zero values once bad is set. Its strings share the record's memory.
type decoder struct {
	rest string
	bad  bool
}

func (d *decoder) require(ok bool) {
	if !ok {
		d.rest, d.bad = "", true
	}
}

func (d *decoder) raw(n int) string {
	if d.require(n <= len(d.rest)); d.bad {
		return ""
	}
	s := d.rest[:n]
	d.rest = d.rest[n:]
	return s
}

func (d *decoder) byte() byte {
	if s := d.raw(1); s != "" {
		return s[0]
	}
	return 0
}

func (d *decoder) flag() bool {
	b := d.byte()
	d.require(b <= 1)
	return b == 1
}

func (d *decoder) int() int64 {
	n, size := binary.Varint([]byte(d.rest[:min(len(d.rest), binary.MaxVarintLen64)]))
	d.require(size > 0)
	d.raw(max(size, 0))
	return n
}

func (d *decoder) count() int {
	n := d.int()
	if d.require(n >= 0 && n < 1<<31); d.bad {
		return 0
	}
	return int(n)
}

// length reads the size of a list, which cannot exceed the bytes that are left.
func (d *decoder) length() int {
	n := d.count()
	if d.require(n <= len(d.rest)); d.bad {
		return 0
	}
	return n
}

func (d *decoder) text() string { return d.raw(d.count()) }

func (d *decoder) texts() (list []string) {
	for range d.length() {
		list = append(list, d.text())
	}
	return list
}

// extension returns the fields that [encoder.extension] wrote, and false if there are none. What is then left in d is the tail.
func (d *decoder) extension() (fields decoder, ok bool) {
	if len(d.rest) == 0 || d.rest[:1] != extensionMark {
		return decoder{}, false
	}
	d.raw(len(extensionMark))
	return decoder{rest: d.text()}, !d.bad
}

func (d *decoder) err() error {
	if d.bad {
		return ErrUnreadable
	}
	return nil
}
