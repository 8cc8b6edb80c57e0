package registry

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// Memory returns an empty Registry for peers within one process.
func Memory() Registry { return &memory{lines: map[string]line{}} }

type memory struct {
	mu       sync.Mutex
	lines    map[string]line
	lastBeat time.Time
	working  time.Duration // a clock that runs only while beats arrive
}

type line struct {
	entry        Entry
	joined, seen time.Time
	working      time.Duration
}

func (m *memory) Beat(ctx context.Context, e Entry) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	if gap := now.Sub(m.lastBeat); gap <= 2*e.Every {
		m.working += gap
	} else {
		m.working += e.Every / 2
	}
	m.lastBeat = now
	joined := now
	if old, ok := m.lines[e.ID]; ok {
		joined = old.joined
	}
	m.lines[e.ID] = line{entry: e, joined: joined, seen: now, working: m.working}
	return nil
}

func (m *memory) List(ctx context.Context) ([]Peer, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	peers := make([]Peer, 0, len(m.lines))
	for _, id := range slices.Sorted(maps.Keys(m.lines)) {
		l := m.lines[id]
		p := Peer{Entry: l.entry, Uptime: time.Since(l.joined), Age: time.Since(l.seen), Silence: m.working - l.working}
		if p.Age >= p.TTL {
			p.Secret = ""
		}
		peers = append(peers, p)
	}
	return peers, nil
}

func (m *memory) Remove(ctx context.Context, id string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.lines, id)
	return nil
}
