package ledger

import (
	"context"
	"time"

	"github.com/x/jobkit/internal/store"
)

// Survey is what a leader reads once a beat.
type Survey struct {
	Outlook
	// Applied names the catalogs that every job was last brought in line with.
	Applied string
	// Appeared gives the time at which each catalog was first stored.
	Appeared map[string]int64
	Bytes    int64
}

// ReadSurvey adds its reads to b, and returns the function that decodes the reply.
func ReadSurvey(b *store.Batch) func(store.Reply) Survey {
	meta, totals, appeared := b.Get(store.Meta, lostField, appliedField), b.Get(totalTable, openField, bytesField), b.All(appearedTable)
	return func(reply store.Reply) Survey {
		v := reply.Values
		return Survey{
			Outlook: Outlook{LostAt: number(v[meta][0]), Crowded: number(v[totals][0]) >= crowdedAt},
			Applied: v[meta][1], Appeared: numbers(v[appeared]), Bytes: number(v[totals][1]),
		}
	}
}

// PutApplied sets Survey.Applied.
func PutApplied(b *store.Batch, catalogs string) { b.Put(store.Meta, appliedField, catalogs) }

// ReadEdited adds the read of a mark that changes with each NoteChanged, and returns its position.
func ReadEdited(b *store.Batch) int { return b.Get(store.Meta, editedField) }

// ExpectNoEdits requires that no NoteChanged was posted since the mark was read.
func (c *Change) ExpectNoEdits(mark string) {
	c.Unchecked = true
	c.Batch.Expect(store.Meta, editedField, mark)
}

// Due reads a page of the jobs that need the leader by horizon. position is "" at first, and then what Due returned.
func (l *Ledger) Due(ctx context.Context, position string, horizon time.Time) (names []string, next string, more bool, err error) {
	values, err := l.read(ctx, func(b *store.Batch) { b.Range(dueIndex, position, ascending(horizon.UnixMilli()+1), pageSize) })
	if err != nil {
		return nil, position, true, err
	}
	for _, member := range values[0] {
		if position = member; len(member) > sortKeySize {
			names = append(names, member[sortKeySize:])
		}
	}
	return names, position, len(values[0]) == pageSize, nil
}

// Names reads a page of the names of jobs after the given one: all, or those that need attention.
func (l *Ledger) Names(ctx context.Context, after string, troubled bool) (names []string, more bool, err error) {
	index := nameIndex
	if troubled {
		index = troubleIndex
	}
	values, err := l.read(ctx, func(b *store.Batch) { b.Range(index, after, "", pageSize) })
	if err != nil {
		return nil, false, err
	}
	return values[0], len(values[0]) == pageSize, nil
}

// Tickets reads all of a peer's tickets.
func (l *Ledger) Tickets(ctx context.Context, peer string) (map[string]string, error) {
	values, err := l.read(ctx, func(b *store.Batch) { b.All(ticketTable(peer)) })
	if err != nil {
		return nil, err
	}
	return texts(values[0]), nil
}
