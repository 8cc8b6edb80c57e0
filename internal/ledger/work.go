package ledger

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/x/jobkit/internal/store"
)

// Claim is what came of claiming one ticket.
type Claim struct {
	Assignment
	// Won says that the ticket carries the caller's nonce, and Exists that it is there at all.
	Won, Exists bool
	// Stop is why the task must not start, or "".
	Stop string
	// Last is what a ticket that exists and was not won says of its attempt.
	Last *Report
}

// Claim takes the named tickets. With the same nonce it gives the same answer, so it may be repeated.
func (l *Ledger) Claim(ctx context.Context, peer, nonce string, names []string) ([]Claim, error) {
	values, err := l.read(ctx, func(b *store.Batch) {
		b.Claim(ticketTable(peer), nonce, names...)
		b.All(stopTable(peer))
	})
	if err != nil {
		return nil, err
	}
	claims, stops := make([]Claim, len(names)), texts(values[1])
	var params map[string]string
	for i, name := range names {
		c := &claims[i]
		c.Assignment, c.Won = claimedWith(nonce, values[0][i])
		c.Exists, c.Stop = values[0][i] != "", stops[name]
		if c.Exists && !c.Won {
			last, _ := readTicket(name, values[0][i])
			c.Last = &last
		}
		if !c.Won || !c.ParamsInRun {
			continue
		}
		id, _ := SplitTicket(name)
		if _, ok := params[id]; !ok {
			runs, err := l.loadHeads(ctx, []string{id})
			if err != nil {
				return nil, err
			}
			if runs[0] == nil {
				c.Won, c.Last = false, &Report{Ticket: name}
				continue
			}
			params = map[string]string{id: runs[0].Params}
		}
		c.Params = params[id]
	}
	return claims, nil
}

// Duties is what the store holds for a peer.
type Duties struct {
	Epoch     string
	Published bool
	Tickets   []string
	// Stops gives the reason for each ticket whose handler is to be canceled.
	Stops map[string]string
}

// Poll reads a peer's duties.
func (l *Ledger) Poll(ctx context.Context, peer, catalog string) (Duties, error) {
	values, err := l.read(ctx, func(b *store.Batch) {
		b.Get(store.Meta, epochField)
		b.Get(appearedTable, catalog)
		b.Fields(ticketTable(peer))
		b.All(stopTable(peer))
	})
	if err != nil {
		return Duties{}, err
	}
	return Duties{Epoch: values[0][0], Published: values[1][0] != "", Tickets: values[2], Stops: texts(values[3])}, nil
}

// Update is a report, with the log lines that are new since the last one.
type Update struct {
	Report
	Lines []LogLine
	// Notify tells the leader. Progress and checkpoints only need to be in the ticket.
	Notify bool
	// Awaited says that a checkpoint waits to hear whether the ticket is still held.
	Awaited bool
}

// UpdateBatch returns the batch that stores a peer's updates, if it still holds the tickets that they write to.
// Repeat it until it is answered: a copy that arrives later then changes nothing.
func UpdateBatch(peer string, updates []Update) *store.Batch {
	b, tickets := new(store.Batch), ticketTable(peer)
	note := Note{Kind: NoteReports, Subject: peer, Reports: make([]Report, 0, len(updates))}
	var e encoder
	for i := range updates {
		u := &updates[i]
		if u.Notify {
			note.Reports = append(note.Reports, u.Report)
		}
		// A last report only needs the inbox, where the leader checks the ticket and ignores a repeat.
		if u.Ended != 0 && len(u.Lines) == 0 && !u.Awaited {
			continue
		}
		b.Expect(tickets, u.Ticket, store.Claimed)
		putLines(b, &e, u)
		if u.Ended == 0 {
			e.raw(reportedPrefix)
			u.encode(&e)
			b.Put(tickets, u.Ticket, e.take())
			if b.Receipt == "" {
				b.Receipt = rand.Text() // or a late copy would overwrite a newer checkpoint
			}
		}
	}
	if len(note.Reports) > 0 {
		b.Post(note.encode())
	}
	return b
}

// unsettled returns the reports in the inbox for the tickets that a peer holds, by job.
func (l *Ledger) unsettled(ctx context.Context, peer string) (map[string][]Report, error) {
	tickets, err := l.Tickets(ctx, peer)
	byJob := map[string][]Report{}
	for position, more := "", len(tickets) > 0; more; {
		values, err := l.read(ctx, func(b *store.Batch) { b.Notes(position, pageSize) })
		if err != nil {
			return nil, err
		}
		for pair := range slices.Chunk(values[0], 2) {
			position = pair[0]
			note := DecodeNote(pair[1])
			for _, report := range note.Reports {
				if id, _ := SplitTicket(report.Ticket); note.Subject == peer && tickets[report.Ticket] != "" {
					byJob[JobOf(id)] = append(byJob[JobOf(id)], report)
				}
			}
		}
		more = len(values[0]) == 2*pageSize
	}
	return byJob, err
}

// SettleOwn applies a peer's last reports without a leader, for the last peer to leave.
func (l *Ledger) SettleOwn(ctx context.Context, peer string) error {
	byJob, err := l.unsettled(ctx, peer)
	if err != nil {
		return err
	}
	for name, reports := range byJob {
		err := l.edit(ctx, name, func(j *Job, c *Change) error {
			if j.Broken == nil {
				for i := range reports {
					j.Settle(c, peer, &reports[i])
				}
				j.concludeRuns(c)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
