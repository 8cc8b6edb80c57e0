// Package ledger is the job and run model: what is stored, and every rule that changes it.
//
// The rules are methods of Job that take a Change and do no I/O. The leader and
// operators apply the same ones, and each commits its Change only if the job's
// version is still the one that it loaded. docs/architecture.md lists the keys.
//
// Times are Unix milliseconds by the store's clock, and 0 means none.
package ledger

import (
	"encoding/binary"

	"github.com/x/jobkit/internal/store"
)

const (
	definitionTable store.Table = "jobs"
	standingTable   store.Table = "states"
	runTable        store.Table = "runs"
	catalogTable    store.Table = "catalogs"
	appearedTable   store.Table = "appeared"
	totalTable      store.Table = "totals"
	minuteTable     store.Table = "minutes"

	dueIndex      store.Index = "due"
	nameIndex     store.Index = "names"
	troubleIndex  store.Index = "troubled"
	timelineIndex store.Index = "timeline"
	// unusualIndex is the part of the timeline that did not start at once and succeed.
	unusualIndex store.Index = "unusual"
)

// Fields of store.Meta.
const (
	epochField   = "epoch"
	lostField    = "lost"
	appliedField = "applied"
	// editedField changes whenever anyone but the leader writes a job.
	editedField = "edited"
	// trimmedField changes with every trim.
	trimmedField = "trimmed"
	statusField  = "status"
)

// Fields of totalTable, beside one for each final State.
const (
	bytesField = "bytes"
	openField  = "open"
)

func taskTable(run string) store.Table    { return store.Table("tasks:" + run) }
func ticketTable(peer string) store.Table { return store.Table("tickets:" + peer) }
func stopTable(peer string) store.Table   { return store.Table("stops:" + peer) }
func historyIndex(job string) store.Index { return store.Index("history:" + job) }
func logIndex(run string) store.Index     { return store.Index("log:" + run) }

const sortKeySize = 8

// ascending returns a key whose byte order is the order of n, which is not negative.
func ascending(n int64) string {
	var key [sortKeySize]byte
	binary.BigEndian.PutUint64(key[:], uint64(n))
	return string(key[:])
}

// descending puts the largest first, where Redis inserts most cheaply.
func descending(n int64) string { return ascending(^n) }

func sortKeyValue(member string) int64 {
	return int64(binary.BigEndian.Uint64([]byte(member[:sortKeySize])))
}
