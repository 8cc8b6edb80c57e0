package leader

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/x/jobkit/internal/ledger"
	"github.com/x/jobkit/internal/store"
	"github.com/x/jobkit/registry"
)

// peer is what the leader knows of a registered peer.
type peer struct {
	registry.Peer
	ledger.Presence
	// catalog is nil while the store does not have it.
	catalog *ledger.Catalog
	// held counts the tickets of the jobs in memory.
	held int
	link
}

// live reports whether the peer may get new work.
func (p *peer) live() bool {
	return p.Age < ledger.SilentBeats*p.Every && !p.Draining && !p.refusing && p.catalog != nil
}

// cluster is the leader's view of the peers, renewed at each survey.
type cluster struct {
	surveyDue bool
	// ordered holds the peers by name.
	ordered []*peer
	// strays counts the tickets of peers that are not registered.
	strays      map[string]int
	suspects    map[string]bool
	farewells   map[string]string
	roomChanged bool
	status      string
	candidates  candidates
	// passedOver counts the entries so marked. A freed worker may suit none of them, so as many more get a turn.
	passedOver int
}

func (t *term) survey(ctx context.Context) error {
	if !t.surveyDue {
		return nil
	}
	t.surveyDue = false
	asked := t.now()
	listed, err := t.Registry.List(ctx)
	if err != nil {
		return err
	}
	var b store.Batch
	decode := ledger.ReadSurvey(&b)
	reply, err := t.fetch(ctx, &b)
	if err != nil {
		return err
	}
	survey := decode(reply)
	t.outlook = survey.Outlook
	t.trimmer.setBytes(survey.Bytes)
	if err := t.updatePeers(ctx, listed, survey); err != nil {
		return err
	}
	t.compareCatalogs(survey, asked)
	for id := range t.strays {
		t.suspect(id)
	}
	for _, p := range t.ordered {
		if p.held > 0 && (!p.live() || p.failure != nil) {
			t.suspect(p.ID)
		}
		// A probe shows whether a peer works again, or whether a silent one has crashed.
		p.probe = p.failure != nil || p.Age >= 2*p.Every
	}
	t.peersChanged()
	return t.publish(ctx, survey)
}

func (t *term) updatePeers(ctx context.Context, listed []registry.Peer, survey ledger.Survey) error {
	previous := t.peers
	t.departures = t.departures || len(previous) == 0 // the first survey cannot tell who has just left
	t.peers = make(map[string]*peer, len(listed))
	for _, entry := range listed {
		p := previous[entry.ID]
		if p == nil {
			// The poll has it look for what the last leader assigned and never sent.
			p = &peer{link: link{poll: true}, held: t.strays[entry.ID]}
			delete(t.strays, entry.ID)
		}
		p.Peer, p.Presence = entry, ledger.DecodePresence(entry.Info)
		p.noteBeat()
		if why := p.lost(); why != "" {
			previous[p.ID] = p
			if err := t.bury(ctx, p, why); err != nil {
				return err
			}
			continue
		}
		delete(previous, p.ID)
		t.peers[p.ID] = p
		if err := t.findCatalog(ctx, p, survey); err != nil {
			return err
		}
	}
	for id, p := range previous {
		t.Count(id, p.held)
		t.departures = true
	}
	t.ordered = slices.SortedFunc(maps.Values(t.peers), func(a, b *peer) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
	return nil
}

func (t *term) findCatalog(ctx context.Context, p *peer, survey ledger.Survey) (err error) {
	hash := p.Catalog
	if p.catalog = nil; survey.Appeared[hash] == 0 {
		return nil
	}
	if t.catalogs[hash] == nil {
		t.catalogs[hash], err = t.Ledger.LoadCatalog(ctx, hash)
		t.moved()
	}
	p.catalog = t.catalogs[hash]
	return err
}

// peersChanged gives the jobs that wait for a peer or for room another try.
func (t *term) peersChanged() {
	t.roomChanged = true
	shape := ""
	for _, p := range t.ordered {
		if p.live() {
			shape += fmt.Sprint(p.ID, p.failure == nil, p.Workers)
		}
	}
	if shape == t.candidates.shape {
		return
	}
	t.candidates = candidates{shape: shape}
	for _, queue := range [...]int{noPeer, noRoom} {
		for len(t.queues[queue]) > 0 {
			t.push(urgent, t.pop(queue))
		}
	}
}

// publish stores what changed of the leader's status, and drops catalogs that nobody needs.
func (t *term) publish(ctx context.Context, survey ledger.Survey) error {
	status := ledger.Status{Problems: map[string]string{}, Lag: t.lag().Truncate(time.Second)}
	used := map[string]bool{t.Catalog.Hash: true}
	for _, p := range t.ordered {
		used[p.Catalog] = true
		if problem := t.problem(p); problem != "" {
			status.Problems[p.ID] = problem
		}
	}
	maps.DeleteFunc(t.catalogs, func(hash string, _ *ledger.Catalog) bool { return !used[hash] })
	var b store.Batch
	ledger.DropCatalogs(&b, survey.Appeared, func(hash string) bool { return used[hash] })
	if encoded := status.Encode(); encoded != t.status {
		t.status = encoded
		ledger.PutStatus(&b, encoded)
	}
	if len(b.Writes) == 0 {
		return nil
	}
	return t.write(ctx, &b, nextHead())
}
