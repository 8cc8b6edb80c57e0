package jobkit

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/x/jobkit/internal/archive"
	"github.com/x/jobkit/internal/driver"
	"github.com/x/jobkit/internal/election"
	"github.com/x/jobkit/internal/leader"
	"github.com/x/jobkit/internal/ledger"
	"github.com/x/jobkit/internal/model"
	"github.com/x/jobkit/internal/transport"
	"github.com/x/jobkit/internal/worker"
)

// Scheduler is one replica's part in an app. Its operations act on the whole
// app, and also work without Run. It is safe for concurrent use.
type Scheduler struct {
	config  Config
	conn    driver.Conn
	ledger  *ledger.Ledger
	archive *archive.Archive
	events  *events
	started atomic.Bool
	// peer is nil while Run is not running.
	peer atomic.Pointer[peer]
}

// peer is one call of Run.
type peer struct {
	worker    *worker.Worker
	leader    *leader.Leader
	candidate *election.Candidate
	endpoint  http.Handler
}

// New checks the configuration and every declared job, and reports all that is wrong. It does no I/O.
func New(c Config) (*Scheduler, error) {
	c, configErr := c.resolve()
	s, plans := &Scheduler{config: c}, model.NewPlans()
	var driverErr error
	if c.Driver != nil {
		s.conn, driverErr = driver.Connect(c.Driver, c.App)
	}
	if err := errors.Join(configErr, inField("Driver", driverErr), c.Mux.check(plans, c.Zone)); err != nil {
		return nil, fmt.Errorf("jobkit: %w", err)
	}
	s.events = newEvents(c)
	s.ledger = &ledger.Ledger{
		Settings: model.Settings{Plans: plans, Retention: model.Retention(c.Retention), MisfireAfter: c.MisfireAfter},
		Store:    s.conn.Store, Registry: s.conn.Registry, Emit: s.events.emit, Log: s.events.log,
	}
	s.archive = archive.New(s.ledger)
	return s, nil
}

// Run is [New], then [Scheduler.Run].
func Run(ctx context.Context, c Config) error {
	s, err := New(c)
	if err != nil {
		return err
	}
	return s.Run(ctx)
}

// Run joins the app as a new peer, and blocks until ctx ends. It waits for a
// Redis that is down, and returns an error at once for a bad declaration, an
// address that it cannot bind, refused credentials, or data in a newer format.
//
// When ctx ends it refuses new tasks, resigns as leader, lets handlers finish
// until [Config.DrainTimeout], cancels the rest with [ErrShutdown], stores their
// results and deregisters. It then returns nil, unless results could not be stored.
// It returns in bounded time, whatever the handlers do, and may be called again.
func (s *Scheduler) Run(ctx context.Context) error {
	if s.started.Swap(true) {
		return errors.New("jobkit: this Scheduler is already running")
	}
	defer s.started.Store(false)
	if err := s.run(ctx); err != nil {
		return fmt.Errorf("jobkit: %w", err)
	}
	return nil
}

func (s *Scheduler) run(parent context.Context) error {
	c := s.config
	jobs, thaw := c.Mux.freeze()
	defer thaw()
	build, err := newBuild(jobs, c)
	if err := errors.Join(err, c.Mux.check(s.ledger.Plans, c.Zone)); err != nil {
		return err
	}
	defer s.conn.Wait()
	parent, closeSpares := s.conn.Open(parent)
	defer closeSpares()
	defer s.events.flush()
	ctx, fail := context.WithCancelCause(parent)
	defer fail(nil)

	p := s.newPeer(build, s.handler(jobs), fail)
	p.candidate = s.candidate(ctx, p)
	defer p.leader.Client.Close()
	s.peer.Store(p)
	defer s.peer.Store(nil)
	closeEndpoint, err := s.join(ctx, p)
	if closeEndpoint == nil {
		return err
	}
	defer closeEndpoint()
	p.worker.Start(ctx)
	s.announce(ctx, build.Catalog)

	// The worker refuses before the lease is free, so the next leader gives it nothing.
	leading, resign := context.WithCancel(context.WithoutCancel(ctx))
	var campaign sync.WaitGroup
	campaign.Go(func() { p.candidate.Run(leading) })
	<-ctx.Done()
	p.worker.Refuse()
	resign()
	err = p.worker.Drain()
	campaign.Wait()
	if cause := context.Cause(ctx); !errors.Is(cause, context.Cause(parent)) {
		return cause
	}
	return err
}

func (s *Scheduler) newPeer(build *ledger.Build, handle HandlerFunc, fail func(error)) *peer {
	const idSize = 12
	c, id, token := s.config, rand.Text()[:idSize], rand.Text()
	w := worker.New(worker.Config{
		ID: id, Name: c.Name, Token: token, Ledger: s.ledger, Archive: s.archive, Registry: s.conn.Registry, Lease: s.conn.Lease,
		Build: build, Restricted: s.restrictedHandlers(build.Catalog),
		Profile: model.Profile{
			Can: model.Features(), Tags: c.Tags, Version: buildVersion(), NoLead: c.NoLead, Canary: c.Canary,
			DrainTime: c.DrainTimeout + worker.HandBackTimeout,
		},
		Handle:  func(ctx context.Context, t *worker.Task) error { return handle(ctx, (*Task)(t)) },
		Workers: c.Workers, Beat: c.Heartbeat, TTL: c.PeerTTL, DrainTimeout: c.DrainTimeout, Log: c.Logger, Fail: fail,
	})
	l := &leader.Leader{
		ID: id, Ledger: s.ledger, Archive: s.archive, Client: transport.NewClient(c.TLS, s.conn.Network),
		Catalog: build.Catalog, Beat: c.Heartbeat, Log: s.events.log,
	}
	return &peer{worker: w, leader: l, endpoint: transport.Handler(id, token, w.Receive)}
}

// restrictedHandlers returns the handlers whose jobs have Uses or Needs.
func (s *Scheduler) restrictedHandlers(catalog *model.Catalog) map[string]bool {
	isRestricted, restricted := make([]bool, len(catalog.Specs)), map[string]bool{}
	for i, spec := range catalog.Specs {
		plan := s.ledger.Plans.Of(spec, "")
		isRestricted[i] = len(plan.Uses)+len(plan.Needs) > 0
	}
	if !slices.Contains(isRestricted, true) {
		return nil
	}
	for name, i := range catalog.Jobs {
		if isRestricted[i] {
			restricted[name] = true
		}
	}
	return restricted
}

// handler finds each task's handler, inside the middleware.
func (s *Scheduler) handler(jobs map[string]*declaration) HandlerFunc {
	handle := HandlerFunc(func(ctx context.Context, t *Task) error {
		return jobs[cmp.Or(t.assignment().Handler, t.Job())].fn(ctx, t)
	})
	for _, wrap := range slices.Backward(s.config.Middleware) {
		handle = wrap(handle)
	}
	return handle
}

// Check is for a liveness probe. It returns an error if Run is not running, or
// one of this replica's loops is wedged. An outage of Redis is no failure, since a restart would not mend it.
func (s *Scheduler) Check() error {
	p := s.peer.Load()
	if p == nil {
		return errors.New("jobkit: the scheduler is not running")
	}
	if d := p.leader.Stalled(); d > 0 {
		return fmt.Errorf("jobkit: the leader's scan has been stalled for %v", d.Round(time.Second))
	}
	if d := p.worker.Stalled(); d > 0 {
		return fmt.Errorf("jobkit: the worker has been stalled for %v", d.Round(time.Second))
	}
	return nil
}
