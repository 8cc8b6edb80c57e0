package record

import (
	"encoding/hex"
	"strings"

	"github.com/x/jobkit/internal/model"
	"github.com/x/jobkit/internal/store"
)

// Listing is an index of runs by their Order, newest first.
type Listing struct {
	Index store.Index
	// job is set if the index is one job's, so that its members leave the name out.
	job string
	// packed says that its members hold packed suffixes.
	packed bool
}

// History lists a job's runs or, for "", the app's. It leaves out those that Waiting lists.
func History(job string) Listing {
	if job == "" {
		return Listing{Index: "timeline"}
	}
	return Listing{Index: store.Index("history:" + job), job: job}
}

// Unusual lists those runs of the app's History that did not start at once and succeed.
func Unusual() Listing { return Listing{Index: "unusual"} }

// Waiting lists the runs of a job or, for "", of the app that are shelved and have not started.
func Waiting(job string) Listing {
	if job == "" {
		return Listing{Index: "waiting", packed: true}
	}
	return Listing{Index: store.Index("waiting:" + job), job: job, packed: true}
}

// Entry is a run in a Listing.
type Entry struct {
	Order int64
	ID    string
}

// Member returns a run's member of the index.
func (l Listing) Member(e Entry) string { return descending(e.Order) + l.name(e.ID) }

// member is [Listing.Member] in the encoder's memory.
func (e *encoder) member(l Listing, entry Entry) string {
	e.raw(descending(entry.Order))
	e.raw(l.name(entry.ID))
	return e.take()
}

// name returns what follows the Order in a run's member.
func (l Listing) name(id string) string {
	switch {
	case l.job != "" && l.packed:
		return packSuffix(model.SuffixOf(id))
	case l.job != "":
		return model.SuffixOf(id)
	case l.packed:
		return model.JobOf(id) + "\x00" + packSuffix(model.SuffixOf(id))
	}
	return id
}

// Entry reads a member. One that is damaged gives an ID that no run has.
func (l Listing) Entry(member string) Entry {
	if len(member) < sortKeySize {
		return Entry{}
	}
	e, job := Entry{Order: ^sortKeyValue(member), ID: member[sortKeySize:]}, l.job
	if l.packed && job == "" {
		job, e.ID, _ = strings.Cut(e.ID, "\x00")
	}
	if l.packed {
		e.ID = unpackSuffix(e.ID)
	}
	if job != "" {
		e.ID = model.RunID(job, e.ID)
	}
	return e
}

// OlderThan returns the bound after which a Listing, or the change log, has what is older than an Order.
// As an upper bound, it leaves what is at least that new.
func OlderThan(order int64) string { return descending(order - 1) }

// packSuffix halves the hash in a suffix. A waiting run is in three indexes, and this keeps each member in a smaller allocation.
func packSuffix(suffix string) string {
	if len(suffix) == 1+2*model.HashBytes {
		if hash, err := hex.DecodeString(suffix[1:]); err == nil {
			return suffix[:1] + string(hash)
		}
	}
	return suffix
}

func unpackSuffix(packed string) string {
	// A tick's suffix may have the same length, but starts with a digit.
	if len(packed) == 1+model.HashBytes && packed[0] >= 'a' {
		return packed[:1] + hex.EncodeToString([]byte(packed[1:]))
	}
	return strings.Clone(packed)
}

// SlotMember returns a slot's member of its line's index.
func SlotMember(s model.Slot) string {
	return ascending(s.At) + ascending(s.Order) + packSuffix(s.Suffix)
}

// DecodeSlots reads members of a line's index, and leaves out any that is damaged.
func DecodeSlots(members []string) []model.Slot {
	slots := make([]model.Slot, 0, len(members))
	for _, member := range members {
		if len(member) > 2*sortKeySize {
			place := model.Place{At: sortKeyValue(member), Order: sortKeyValue(member[sortKeySize:])}
			slots = append(slots, model.Slot{Place: place, Suffix: unpackSuffix(member[2*sortKeySize:]), Shelved: true})
		}
	}
	return slots
}
