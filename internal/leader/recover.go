package leader

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/x/jobkit/internal/ledger"
)

// noteBeat learns from a beat that came after the peer's address had stopped answering.
func (p *peer) noteBeat() {
	if !p.absentSince.IsZero() && time.Since(p.absentSince) > p.Age+p.Every {
		p.misaddressed = true
	}
}

// lost says why the peer's running tasks must start again elsewhere, or is "" while they may still be running.
func (p *peer) lost() string {
	switch {
	case p.Silence >= p.TTL:
		return fmt.Sprintf("it was silent for its PeerTTL of %v", p.TTL)
	case p.Age >= ledger.SilentBeats*p.Every && !p.absentSince.IsZero() && !p.misaddressed && (p.worked || p.Reached):
		return "it crashed: it is silent, and its endpoint is gone"
	}
	return ""
}

// bury removes a lost peer. Its tickets then belong to nobody registered, which any leader can see.
func (t *term) bury(ctx context.Context, p *peer, why string) error {
	if err := t.Registry.Remove(ctx, p.ID); err != nil {
		return err
	}
	t.moved()
	if p.held > 0 {
		t.farewells[p.ID] = why
	}
	t.Ledger.Emit(ledger.Event{Kind: ledger.EventPeerLost, Peer: p.Name, Message: why})
	return nil
}

// suspect has a peer's tickets audited.
func (t *term) suspect(id string) { t.suspects[id] = true }

// suspectHolders does so for the peers in doubt that a job just loaded has tickets with.
func (t *term) suspectHolders(j *ledger.Job) {
	for id := range j.Held.All {
		if p := t.peers[id]; p == nil || !p.live() || unreachable(p) {
			t.suspect(id)
		}
	}
}

// recover reads the tickets of the suspects, and gives them to the jobs that hold them.
func (t *term) recover(ctx context.Context) error {
	for id := range t.suspects {
		if t.peers[id] == nil && t.departures {
			t.posted.Raise() // its last reports may still be in the inbox
			continue
		}
		delete(t.suspects, id)
		tickets, err := t.Ledger.Tickets(ctx, id)
		if t.moved(); err != nil {
			return err
		}
		audit := &ledger.Audit{Peer: id, Tickets: tickets}
		if t.peers[id] == nil {
			audit.Gone = cmp.Or(t.farewells[id], "it left, or was given up on, before the handler returned")
		}
		for _, e := range t.audited(audit) {
			if len(e.audits) == 0 || e.audits[len(e.audits)-1] != audit {
				e.audits = append(e.audits, audit)
			}
			t.push(urgent, e)
		}
	}
	return nil
}

// audited returns the jobs that an audit may change.
func (t *term) audited(audit *ledger.Audit) (entries []*entry) {
	if audit.Gone == "" {
		for _, job := range audit.Unclaimed() {
			entries = append(entries, t.entry(job))
		}
		return entries
	}
	for _, e := range t.jobs {
		if e.job != nil && e.job.Held.Of(audit.Peer) > 0 {
			entries = append(entries, e)
		}
	}
	return entries
}
