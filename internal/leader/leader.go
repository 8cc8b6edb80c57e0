// Package leader does the work of the peer that holds the lease.
//
// One goroutine owns the state of a term and goes round: survey the peers,
// scan for due jobs, read the inbox, turn the wheel, then fire one batch. All
// that it remembers is a cache of the ledger, so when in doubt it starts afresh.
package leader

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/x/jobkit/internal/hint"
	"github.com/x/jobkit/internal/ledger"
	"github.com/x/jobkit/internal/transport"
	"github.com/x/jobkit/pool"
	"github.com/x/jobkit/registry"
	"github.com/x/jobkit/route"
	"github.com/x/jobkit/wheel"
)

// Leader is one peer's ability to lead. Its fields are set once.
type Leader struct {
	Ledger   *ledger.Ledger
	Registry registry.Registry
	Client   *transport.Client
	// Catalog is this peer's own, which need not be read back.
	Catalog *ledger.Catalog
	// Beat is the time between scans.
	Beat time.Duration
	Log  *slog.Logger

	// busySince is when the loop last moved, and nil while it sleeps or does not lead.
	busySince atomic.Pointer[time.Time]
}

// Stalled returns for how long the loop has been wedged, or 0. A failing store does not wedge it.
func (l *Leader) Stalled() time.Duration {
	const patience = 5 * time.Second
	if since := l.busySince.Load(); since != nil && time.Since(*since) > max(patience, lookAheadBeats*l.Beat) {
		return time.Since(*since)
	}
	return 0
}

func (l *Leader) moved() { l.busySince.Store(new(time.Now())) }

var errFenced = errors.New("another peer holds the lease")

// Lead works until ctx ends or the lease is found lost.
func (l *Leader) Lead(ctx context.Context, token string) {
	defer l.busySince.Store(nil)
	ctx, cancel := context.WithCancel(ctx)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer cancel()
	wake, posted, trimmer := hint.NewSignal(), hint.NewSignal(), newTrimmer(l)
	helpers.Go(func() { trimmer.run(ctx) })
	helpers.Go(func() {
		l.Ledger.Store.Watch(ctx, func() {
			posted.Raise()
			wake.Raise()
		})
	})

	for complaint := ""; ; {
		t := &term{
			Leader: l, token: token, wake: wake, posted: posted, trimmer: trimmer,
			jobs: map[string]*entry{}, peers: map[string]*peer{}, batchLimit: maxBatch,
			catalogs: map[string]*ledger.Catalog{l.Catalog.Hash: l.Catalog},
			cluster:  cluster{strays: map[string]int{}, suspects: map[string]bool{}, farewells: map[string]string{}},
			router:   route.NewRouter(), senders: pool.NewPair(fastSenders, slowSenders),
		}
		err := t.run(ctx)
		if ctx.Err() != nil || errors.Is(err, errFenced) {
			return
		}
		if err.Error() != complaint || t.commits > 1 {
			complaint = err.Error()
			l.Log.Warn("the leader starts over from what is stored", "error", err)
		}
		l.busySince.Store(nil)
		if !hint.Sleep(ctx, l.Beat/4, nil) {
			return
		}
	}
}

// term is an unbroken chain of writes under one lease.
type term struct {
	*Leader
	token string
	// head names the last write. The next requires it, which exposes a write that a failover lost.
	head    string
	commits int

	wake, posted hint.Signal
	trimmer      *trimmer
	outlook      ledger.Outlook
	nextBeat     time.Time

	jobs  map[string]*entry
	wheel *wheel.Wheel[*entry]
	queues
	batchLimit int
	pace       pace
	// burst says that the last write was full of tickets, so the next round starts at once and may have more.
	burst bool

	scanner
	inbox
	deployment
	cluster
	peers    map[string]*peer
	catalogs map[string]*ledger.Catalog
	router   *route.Router
	senders  *pool.Pair
	replies  replies
}

func (t *term) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer t.senders.Wait()
	defer cancel()
	t.moved()
	if err := t.write(ctx, t.Ledger.NewChange().Batch, rand.Text()); err != nil {
		return err
	}
	t.wheel = wheel.New[*entry](t.now())
	for {
		t.moved()
		worked, err := t.round(ctx)
		if err != nil {
			return err
		}
		if worked && ctx.Err() == nil {
			continue
		}
		t.busySince.Store(nil)
		if !hint.Sleep(ctx, t.idleFor(), t.wake) {
			return ctx.Err()
		}
	}
}

// round does a bounded amount of each kind of work, and reports whether more may be ready.
func (t *term) round(ctx context.Context) (worked bool, err error) {
	if !time.Now().Before(t.nextBeat) {
		t.nextBeat = time.Now().Add(t.Beat)
		t.surveyDue, t.scanDue = true, true
		t.posted.Raise() // a hint may have been lost
	}
	t.takeReplies()
	for _, step := range [...]func(context.Context) error{t.readInbox, t.survey, t.scan, t.recover, t.redeclare} {
		if err := step(ctx); err != nil {
			return false, err
		}
	}
	t.turnWheel()
	worked, err = t.fire(ctx)
	t.dispatch(ctx)
	return worked || t.scanDue || t.moreNotes || len(t.suspects) > 0 || t.surveyDue || t.pass != nil, err
}

func (t *term) idleFor() time.Duration {
	d := time.Until(t.nextBeat)
	if at, ok := t.wheel.Next(); ok {
		d = min(d, at.Sub(t.now()))
	}
	if len(t.queues[due]) > 0 {
		d = min(d, max(t.patience()-t.queueTime(), t.patience()/10))
	}
	return d
}

// now is the store's time.
func (t *term) now() time.Time { return t.Ledger.Clock.Now() }
