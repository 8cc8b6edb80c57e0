package leader

import (
	"slices"

	"github.com/x/jobkit/internal/ledger"
	"github.com/x/jobkit/route"
	"github.com/x/jobkit/shard"
)

// candidates holds the buffers of routing, which would otherwise be made for every task.
type candidates struct {
	// shape describes the live peers, to notice when they change.
	shape string
	peers []*peer
	views []route.Peer
	loads []shard.Load
}

// able returns the live peers that have a job's handler and, unless pin is "", that name. The next call overwrites the result.
func (t *term) able(j *ledger.Job, pin string) []*peer {
	found := t.candidates.peers[:0]
	var asked *ledger.Catalog
	has := false
	for _, p := range t.ordered {
		if !p.live() || (pin != "" && p.Name != pin) {
			continue
		}
		if p.catalog != asked {
			asked, has = p.catalog, j.HandledBy(p.catalog)
		}
		if has {
			found = append(found, p)
		}
	}
	t.candidates.peers = found
	return found
}

func unreachable(p *peer) bool { return p.failure != nil }
func reachable(p *peer) bool   { return p.failure == nil }

// free is how many more tasks of a job the peer takes. One job may have half of its workers.
func (p *peer) free(j *ledger.Job) int {
	return min(p.Workers-p.held, (p.Workers+1)/2-j.Held.Of(p.ID))
}

// Homes implements ledger.World.
func (t *term) Homes(j *ledger.Job, pin string) []string {
	var ids []string
	for _, p := range t.able(j, pin) {
		ids = append(ids, p.ID)
	}
	return ids
}

// Place implements ledger.World.
func (t *term) Place(j *ledger.Job, r *ledger.Run, task *ledger.Task) (ledger.Seat, ledger.Obstacle) {
	if home := t.peers[task.Home]; home != nil && home.live() {
		if home.free(j) <= 0 {
			return ledger.Seat{}, ledger.HomeFull
		}
		return home.seat(), ledger.NoObstacle
	}
	peers := t.able(j, r.Pin)
	// An unreachable peer still finds its tasks at its next beat, which beats not running them.
	if slices.ContainsFunc(peers, reachable) {
		peers = slices.DeleteFunc(peers, unreachable)
	}
	if len(peers) == 0 {
		return ledger.Seat{}, ledger.NoPeer
	}
	choose := t.spread
	if j.Plan.Where.Kind == ledger.WhereRoute && r.Total == 1 {
		choose = t.pick
	}
	i, ok := choose(j, peers)
	if !ok {
		return ledger.Seat{}, ledger.NoRoom
	}
	return peers[i].seat(), ledger.NoObstacle
}

func (p *peer) seat() ledger.Seat { return ledger.Seat{ID: p.ID, Name: p.Name} }

func (t *term) pick(j *ledger.Job, peers []*peer) (int, bool) {
	views := t.candidates.views[:0]
	for _, p := range peers {
		views = append(views, route.Peer{Name: p.Name, Running: p.held, Busy: j.Held.Of(p.ID) > 0, Full: p.free(j) <= 0})
	}
	t.candidates.views = views
	return t.router.Pick(j.Plan.Strategy, j.Name, views)
}

func (t *term) spread(j *ledger.Job, peers []*peer) (int, bool) {
	loads := t.candidates.loads[:0]
	for _, p := range peers {
		loads = append(loads, shard.Load{Held: j.Held.Of(p.ID), Free: p.free(j)})
	}
	t.candidates.loads = loads
	return shard.Place(loads)
}

// Movable implements ledger.World.
func (t *term) Movable(j *ledger.Job, r *ledger.Run, task *ledger.Task) bool {
	holder := t.peers[task.Peer]
	if holder == nil || !holder.live() {
		return true
	}
	return unreachable(holder) && task.Home != holder.ID && slices.ContainsFunc(t.able(j, r.Pin), reachable)
}

// Count implements ledger.World.
func (t *term) Count(id string, delta int) {
	if p := t.peers[id]; p != nil {
		p.held += delta
		t.roomChanged = t.roomChanged || delta < 0
		return
	}
	if t.strays[id] += delta; t.strays[id] == 0 {
		delete(t.strays, id)
		delete(t.farewells, id)
	}
}

// room returns how many workers of the live peers are free, and how many there are.
func (t *term) room() (free, all int) {
	for _, p := range t.ordered {
		if p.live() {
			free, all = free+max(p.Workers-p.held, 0), all+p.Workers
		}
	}
	return free, all
}
