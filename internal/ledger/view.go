package ledger

import (
	"context"
	"fmt"
	"slices"

	"github.com/x/jobkit/internal/store"
)

// RunState reads only the state of a run.
func (l *Ledger) RunState(ctx context.Context, id string) (State, error) {
	records, err := l.get(ctx, runTable, []string{id})
	switch {
	case err != nil:
		return 0, err
	case records[0] == "":
		return 0, noSuchRun(id)
	}
	return State(records[0][0]), nil
}

// Canceled returns those of the runs that are canceled.
func (l *Ledger) Canceled(ctx context.Context, ids []string) (map[string]bool, error) {
	runs, err := l.loadHeads(ctx, ids)
	canceled := map[string]bool{}
	for _, r := range runs {
		if r != nil && r.State == Canceled {
			canceled[r.ID] = true
		}
	}
	return canceled, err
}

// View reads a run as users see it. The result is not for saving.
func (l *Ledger) View(ctx context.Context, id string) (*Run, error) {
	runs, err := l.LoadRuns(ctx, []string{id})
	if err != nil {
		return nil, err
	}
	if runs[0] == nil {
		return nil, noSuchRun(id)
	}
	return runs[0], l.overlay(ctx, runs)
}

// readTickets reads the tickets that runs hold, by name.
func (l *Ledger) readTickets(ctx context.Context, runs []*Run) (map[string]string, error) {
	byPeer := map[string][]string{}
	for _, r := range runs {
		for shard := range r.Tasks {
			if t := &r.Tasks[shard]; t.Peer != "" {
				byPeer[t.Peer] = append(byPeer[t.Peer], ticketName(r.ID, shard, t.serial))
			}
		}
	}
	tickets := map[string]string{}
	for peer, names := range byPeer {
		values, err := l.get(ctx, ticketTable(peer), names)
		if err != nil {
			return nil, err
		}
		for i, name := range names {
			tickets[name] = values[i]
		}
	}
	return tickets, nil
}

// overlay adds what only the tickets know: which tasks have started, and how far they are.
func (l *Ledger) overlay(ctx context.Context, runs []*Run) error {
	tickets, err := l.readTickets(ctx, runs)
	if err != nil {
		return err
	}
	for _, r := range runs {
		for shard := range r.Tasks {
			t := &r.Tasks[shard]
			if t.Peer != "" {
				name := ticketName(r.ID, shard, t.serial)
				t.overlay(name, tickets[name])
			}
			if t.State == Queued && r.State.Final() {
				t.State = Canceled
			}
		}
		if r.State == Running && r.Tasks != nil && !slices.ContainsFunc(r.Tasks, func(t Task) bool { return len(t.Attempts) > 0 || t.State != Queued }) {
			r.State = Queued
			if holder := r.Tasks[0].PeerName; holder != "" {
				r.Reason = fmt.Sprintf("waiting for peer %s to claim it", holder)
			}
		}
	}
	return nil
}

func (t *Task) overlay(name, value string) {
	switch report, claimed := readTicket(name, value); {
	case value == "": // settled since the run was read
	case claimed && report.Outcome != AttemptDeclined:
		t.record(&report)
	case t.State == Running:
		t.State = Queued
	}
}

// Tally counts ended runs by State.
type Tally map[State]int64

// Stats are an app's counters.
type Stats struct {
	Ended Tally
	// Minutes holds the last day, by minutes since the Unix epoch.
	Minutes     map[int64]Tally
	Open, Bytes int64
}

// Stats reads the counters.
func (l *Ledger) Stats(ctx context.Context) (Stats, error) {
	values, err := l.read(ctx, func(b *store.Batch) {
		b.All(totalTable)
		b.All(minuteTable)
	})
	if err != nil {
		return Stats{}, err
	}
	totals := texts(values[0])
	s := Stats{Ended: Tally{}, Minutes: map[int64]Tally{}, Open: max(number(totals[openField]), 0), Bytes: max(number(totals[bytesField]), 0)}
	for _, state := range FinalStates {
		s.Ended[state] = number(totals[state.String()])
	}
	for field, count := range numbers(values[1]) {
		if minute := minuteOf(field); minute >= l.oldestMinute() {
			if s.Minutes[minute] == nil {
				s.Minutes[minute] = Tally{}
			}
			s.Minutes[minute][State(field[0])] = count
		}
	}
	return s, nil
}

// minuteOf reads a field of minuteTable: a State, then the minute.
func minuteOf(field string) int64 { return number(field[min(1, len(field)):]) }

func (l *Ledger) oldestMinute() int64 { return l.Clock.Now().Unix()/60 - 24*60 }
