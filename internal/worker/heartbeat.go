package worker

import (
	"context"
	"fmt"
	"time"

	"github.com/x/jobkit/internal/ledger"
	"github.com/x/jobkit/registry"
)

// MaxSkew is how far a host's clock may be from the store's before that is reported.
const MaxSkew = time.Second

// pulse is the heartbeat loop's own state.
type pulse struct {
	lastBeat           time.Time
	failing, skewed    bool
	sending, announced announcement
}

// announcement is the part of a Presence that the leader should hear of at once.
type announcement struct {
	joined, draining bool
	workers          int
}

func (w *Worker) entry() registry.Entry {
	w.mu.Lock()
	p := ledger.Presence{
		Name: w.Name, Addr: w.addr, Catalog: w.Catalog.Hash, Workers: w.Workers - w.revoked, Running: w.running,
		Draining: w.draining.Load(), Reached: w.reached.Load(), Skew: w.Ledger.Clock.Skew().Round(time.Millisecond),
	}
	w.mu.Unlock()
	w.sending = announcement{true, p.Draining, p.Workers}
	return registry.Entry{ID: w.ID, Every: w.Beat, TTL: w.TTL, Info: p.Encode(), Secret: w.Token}
}

func (w *Worker) heartbeat(ctx context.Context) {
	// Handlers are canceled a little before the leader may start them elsewhere. A timer does it, since a beat can hang.
	grace := w.TTL - w.Beat
	lapse := time.AfterFunc(grace-time.Since(w.lastBeat), w.lapse)
	defer lapse.Stop()
	registry.Heartbeat(ctx, w.Registry, w.entry, w.beatWake, func(sent time.Time, err error) {
		w.noteOutage(err)
		if err != nil {
			return
		}
		lapse.Reset(grace - time.Since(sent))
		w.mu.Lock()
		w.lapsed = false
		w.mu.Unlock()
		// After a gap the leader may have stopped counting on this peer.
		if sent.Sub(w.lastBeat) >= 2*w.Beat {
			w.announced = announcement{}
		}
		w.lastBeat = sent
		if w.sending != w.announced && w.Ledger.Tell(ctx, ledger.Note{Kind: ledger.NotePeers}) == nil {
			w.announced = w.sending
		}
		w.noteSkew()
	})
}

func (w *Worker) lapse() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lapsed = true
	for _, t := range w.tasks {
		t.stop(ErrLost, fmt.Sprintf("peer %s could not reach Redis for nearly its PeerTTL of %v", w.Name, w.TTL))
	}
}

func (w *Worker) noteOutage(err error) {
	switch {
	case err != nil && !w.failing:
		w.Ledger.Emit(ledger.Event{Kind: ledger.EventRedisLost, Peer: w.Name, Message: err.Error()})
	case err == nil && w.failing:
		w.Ledger.Emit(ledger.Event{Kind: ledger.EventRedisBack, Peer: w.Name, Message: fmt.Sprint("after ", time.Since(w.lastBeat).Round(time.Millisecond))})
	}
	w.failing = err != nil
}

func (w *Worker) noteSkew() {
	skew := w.Ledger.Clock.Skew()
	switch {
	case !w.skewed && skew.Abs() > MaxSkew:
		w.skewed = true
		w.Ledger.Emit(ledger.Event{Kind: ledger.EventClockSkew, Peer: w.Name, Message: SkewProblem(skew)})
	case skew.Abs() < MaxSkew/2:
		w.skewed = false
	}
}

// SkewProblem describes a skew.
func SkewProblem(skew time.Duration) string {
	side := "ahead of"
	if skew < 0 {
		side = "behind"
	}
	return fmt.Sprintf("its clock is %v %s Redis's, which is the one that ticks follow", skew.Abs().Round(100*time.Millisecond), side)
}
