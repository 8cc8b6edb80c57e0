package jobkit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/x/jobkit/internal/ledger"
	"github.com/x/jobkit/internal/worker"
	"github.com/x/jobkit/registry"
)

// PeerInfo is one start of one replica, as of its last heartbeat.
type PeerInfo struct {
	// ID is new with each start, and Name is its [Config.Name].
	ID, Name string
	// Addr is the URL that the leader dials.
	Addr   string
	Leader bool
	// Self says that it is the Scheduler that was asked.
	Self bool
	// Draining says that it is shutting down, and takes no new tasks.
	Draining bool
	// Running is how many of its Workers are busy.
	Running, Workers int
	// StartedAt and LastSeen are by Redis's clock, in UTC.
	StartedAt, LastSeen time.Time
	// Problem says why it needs attention: it is silent or unreachable, or its clock is off. Otherwise it is "".
	Problem string
}

// Peers returns the app's peers by name. One that died stays, with a Problem, until a leader gives up on it.
func (s *Scheduler) Peers(ctx context.Context) ([]PeerInfo, error) {
	status, err := s.ledger.Status(ctx)
	if err != nil {
		return nil, err
	}
	listed, err := s.conn.Registry.List(ctx)
	if err != nil {
		return nil, err
	}
	holder, err := s.conn.Lease.Holder(ctx)
	if err != nil {
		return nil, err
	}
	now, self := s.ledger.Clock.Now().UTC(), s.peer.Load()
	peers := make([]PeerInfo, len(listed))
	for i, entry := range listed {
		p := ledger.DecodePresence(entry.Info)
		peers[i] = PeerInfo{
			ID: entry.ID, Name: p.Name, Addr: p.Addr, Leader: strings.HasPrefix(holder, entry.ID+":"),
			Self: self != nil && self.worker.ID == entry.ID, Draining: p.Draining, Running: p.Running, Workers: p.Workers,
			StartedAt: now.Add(-entry.Uptime), LastSeen: now.Add(-entry.Age), Problem: peerProblem(entry, p, status),
		}
	}
	slices.SortStableFunc(peers, func(a, b PeerInfo) int { return cmp.Compare(a.Name, b.Name) })
	return peers, nil
}

func peerProblem(entry registry.Peer, p ledger.Presence, status ledger.Status) string {
	var problems []string
	if entry.Age >= ledger.SilentBeats*entry.Every {
		problems = append(problems, fmt.Sprintf("it has been silent for %v", entry.Age.Round(entry.Every)))
	}
	if problem := status.Problems[entry.ID]; problem != "" {
		problems = append(problems, problem)
	}
	if p.Skew.Abs() > worker.MaxSkew {
		problems = append(problems, worker.SkewProblem(p.Skew))
	}
	return strings.Join(problems, "; ")
}
