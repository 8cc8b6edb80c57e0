package leader

import (
	"context"
	"time"

	"github.com/x/jobkit/internal/hint"
	"github.com/x/jobkit/internal/ledger"
	"github.com/x/jobkit/internal/model"
	"github.com/x/jobkit/internal/store"
	"github.com/x/jobkit/pool"
	"github.com/x/jobkit/route"
	"github.com/x/jobkit/wheel"
)

// term is an unbroken chain of writes under one lease, with all that the leader has learned during it.
type term struct {
	*Leader
	chain
	// wake ends the loop's sleep, and posted says that the inbox may have grown.
	wake, posted hint.Signal
	trimmer      *trimmer
	nextBeat     time.Time
	app          model.App

	jobs       map[string]*entry
	wheel      *wheel.Wheel[*entry]
	queues     queues
	inbox      inbox
	roster     roster
	limiter    limiter
	references references
	throughput throughput
	scanner
	deployment
	recovery
	reporting
	bursts
	setAside setAside

	surveyDue bool
	// batchLimit is the most jobs in the next step. It shrinks after a conflict.
	batchLimit int
	// readAhead is the bytes of the runs that all jobs have read and not yet used.
	readAhead int
	// burst says that the last write was full of tickets, so the next round starts at once and may have more.
	burst   bool
	router  *route.Router
	senders *pool.Pair
	replies replies
	routing routingBuffers
	// These hold the memory of earlier steps, for the next ones.
	spareEffects model.Effects
	spareVisits  [][]visit
	spareLoading []ledger.Loading
	freeJobs     []*model.Job
}

func newTerm(l *Leader, token string, wake, posted hint.Signal, trimmer *trimmer) *term {
	return &term{
		Leader: l, chain: chain{token: token}, wake: wake, posted: posted, trimmer: trimmer,
		jobs: map[string]*entry{}, batchLimit: maxBatch, setAside: setAside{scanDue: true},
		deployment: deployment{catalogs: map[string]*model.Catalog{l.Catalog.Hash: l.Catalog}},
		recovery:   recovery{suspects: map[string]bool{}, lostBecause: map[string]string{}},
		bursts:     bursts{dueAt: map[int64]int{}},
		router:     route.NewRouter(), senders: pool.NewPair(fastSenders, slowSenders),
	}
}

func (t *term) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer t.senders.Wait()
	defer cancel()
	if err := t.begin(ctx); err != nil {
		return err
	}
	for {
		t.moved()
		worked, err := t.round(ctx)
		if err == nil && !worked {
			worked, err = t.fireBurst(ctx)
		}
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

// begin makes the first write of the chain, and learns who holds places in limits before any can be given out.
func (t *term) begin(ctx context.Context) error {
	var b store.Batch
	takePlaces := t.readPlaces(&b)
	reply, err := t.write(ctx, &b)
	if err != nil {
		return err
	}
	t.wheel = wheel.New[*entry](t.now())
	takePlaces(reply)
	return nil
}

// round does a bounded amount of each kind of work, and reports whether more may be ready.
func (t *term) round(ctx context.Context) (worked bool, err error) {
	if !time.Now().Before(t.nextBeat) {
		t.nextBeat = time.Now().Add(t.Beat)
		t.surveyDue, t.scanDue = true, true
		t.posted.Raise() // a hint may have been lost
	}
	t.takeReplies()
	for _, part := range [...]func(context.Context) error{t.readInbox, t.survey, t.scan, t.recover, t.redeclare, t.moveNotes, t.publishUsage} {
		if err := part(ctx); err != nil {
			return false, err
		}
	}
	t.turnWheel(t.now())
	worked, err = t.fire(ctx)
	t.dispatch(ctx)
	pending := t.scanDue || t.surveyDue || t.pass != nil || t.setAside.busy() || (t.inbox.wantsNextPage() || t.auditsDue()) && !t.quiet()
	return worked || pending || t.queues.len(urgent) > 0, err
}

func (t *term) idleFor() time.Duration {
	d := time.Until(t.nextBeat)
	if _, begin, _ := t.nextBurst(); !begin.IsZero() {
		d = min(d, begin.Sub(t.now()))
	}
	if quiet := time.Until(t.quietUntil); quiet > 0 {
		d = min(d, quiet)
	}
	if t.queues.len(due) > 0 {
		d = min(d, max(t.longestTickWait()-t.queueTime(), t.longestTickWait()/10))
	}
	if t.limiter.hasNews() {
		d = min(d, time.Until(t.nextUsage))
	}
	return d
}

// now is the store's time.
func (t *term) now() time.Time { return t.Ledger.Clock.Now() }
