package jobkit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"

	"github.com/x/jobkit/internal/ledger"
	"github.com/x/jobkit/internal/model"
)

// HandlerFunc does the work of one task. An error or a panic fails the attempt.
// Once ctx has ended, its cause decides the outcome, even if the handler returns nil; see [Task.Complete].
type HandlerFunc func(ctx context.Context, t *Task) error

// Middleware wraps every handler of a replica; see [Config.Middleware].
type Middleware func(HandlerFunc) HandlerFunc

// Mux holds the jobs that a program declares. The zero Mux is ready to use.
type Mux struct {
	mu     sync.Mutex
	jobs   map[string]*declaration
	limits map[string]limitDeclaration
	// specs holds each distinct encoded spec once.
	specs map[string]*string
	// faults are the mistakes that Handle found, for New and Run to report.
	faults []error
	// running counts the schedulers that run it.
	running int
	// lent says that a scheduler has been given the map of jobs. Its handlers may outlive Run, so that map must never change.
	lent bool
}

type declaration struct {
	// fn is nil for a pipeline.
	fn HandlerFunc
	// spec is encoded, and shared among the jobs that have the same.
	spec         *string
	thenIsRemote bool
	caller
}

type limitDeclaration struct {
	size int
	caller
}

// caller is where something was declared.
type caller uintptr

// whoCalled returns the caller of the exported function that has called it.
func whoCalled() caller {
	var pc [1]uintptr
	runtime.Callers(3, pc[:])
	return caller(pc[0])
}

func (c caller) source() string {
	frame, _ := runtime.CallersFrames([]uintptr{uintptr(c)}).Next()
	return fmt.Sprintf("%s:%d", frame.File, frame.Line)
}

var defaultMux Mux

// NewMux returns an empty Mux, for [Config.Mux].
func NewMux() *Mux { return new(Mux) }

// Handle is [Mux.Handle] on the default Mux.
func Handle(name string, fn HandlerFunc, opts ...Option) {
	defaultMux.handle(whoCalled(), name, fn, opts)
}

// Handle declares a job and its handler. With no schedule, the job runs when triggered.
//
// The name is up to 200 bytes of visible text; spaces around it are dropped, and
// letter case matters. [New] reports a bad name or option, and a name used twice.
// Handle panics while a scheduler runs the Mux: use [Scheduler.Define] then.
func (m *Mux) Handle(name string, fn HandlerFunc, opts ...Option) {
	m.handle(whoCalled(), name, fn, opts)
}

func (m *Mux) handle(at caller, name string, fn HandlerFunc, opts []Option) {
	var fault error
	if fn == nil {
		fault = errors.New("its handler is nil")
	}
	m.declare("Handle", name, &declaration{fn: fn, caller: at}, opts, fault)
}

// declare adds a job. method names the caller, and fault is what that has found wrong.
func (m *Mux) declare(method, given string, d *declaration, opts []Option, fault error) {
	name, nameErr := model.CleanName("job name", given)
	o := applyOptions(opts)
	spec, specErr := o.Encode()

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.running > 0 {
		panic(fmt.Sprintf("jobkit: %s(%q) was called while a scheduler runs this Mux: call it before Run, or use Scheduler.Define", method, given))
	}
	switch first := m.jobs[name]; {
	case nameErr != nil:
		m.faults = append(m.faults, fmt.Errorf("job at %s: %w", d.source(), nameErr))
		return
	case first != nil:
		m.faults = append(m.faults, d.fault(name, fmt.Errorf("it is already declared at %s: rename one", first.source())))
		return
	}
	for _, err := range [...]error{fault, specErr} {
		if err != nil {
			m.faults = append(m.faults, d.fault(name, err))
		}
	}
	if m.jobs == nil {
		m.jobs, m.specs = map[string]*declaration{}, map[string]*string{}
	}
	if m.lent {
		m.jobs, m.lent = maps.Clone(m.jobs), false
	}
	if d.spec = m.specs[spec]; d.spec == nil {
		d.spec = new(spec)
		m.specs[spec] = d.spec
	}
	m.jobs[name], d.thenIsRemote = d, o.thenIsRemote
}

// Limit is [Mux.Limit] on the default Mux.
func Limit(name string, n int) { defaultMux.limit(whoCalled(), name, n) }

// Limit declares a resource that n tasks may use at once, across all jobs and replicas; see [Uses].
// Each running task holds one of its n places, and jobs take turns for those that come free.
// n is from 1 to 1,000,000, and a Mux may have 1,000 limits.
// The name follows the rules for a job's. [New] reports a mistake, and Limit panics while a scheduler runs the Mux.
func (m *Mux) Limit(name string, n int) { m.limit(whoCalled(), name, n) }

func (m *Mux) limit(at caller, given string, size int) {
	name, err := model.CleanName("limit name", given)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.running > 0 {
		panic(fmt.Sprintf("jobkit: Limit(%q) was called while a scheduler runs this Mux: call it before Run, or use Scheduler.OverrideLimit", given))
	}
	if first, taken := m.limits[name]; taken {
		err = fmt.Errorf("it is already declared at %s: keep one", first.source())
	} else if len(m.limits) == model.MaxLimits {
		err = fmt.Errorf("the Mux already has %d limits, which is the most", model.MaxLimits)
	}
	if err = errors.Join(err, model.Within("its size", size, 1, model.MaxLimitSize)); err != nil {
		m.faults = append(m.faults, fmt.Errorf("limit %.200q at %s: %w", given, at.source(), err))
		return
	}
	if m.limits == nil {
		m.limits = map[string]limitDeclaration{}
	}
	m.limits[name] = limitDeclaration{size, at}
}

func (m *Mux) limitSizes() map[string]int {
	m.mu.Lock()
	defer m.mu.Unlock()
	sizes := make(map[string]int, len(m.limits))
	for name, limit := range m.limits {
		sizes[name] = limit.size
	}
	return sizes
}

// specsInZone returns each distinct spec as it is stored for an app in the given zone.
func (m *Mux) specsInZone(zone string) map[*string]string {
	m.mu.Lock()
	defer m.mu.Unlock()
	zoned := make(map[*string]string, len(m.specs))
	for _, spec := range m.specs {
		zoned[spec] = model.InZone(*spec, zone)
	}
	return zoned
}

func (d *declaration) fault(name string, err error) error {
	return fmt.Errorf("job %q at %s: %w", name, d.source(), err)
}

func (m *Mux) lookup(name string) *declaration {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.jobs[name]
}

// check returns every mistake in the declarations.
func (m *Mux) check(plans *model.Plans, zone string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	type verdict struct {
		plan *model.Plan
		err  error
	}
	// notable holds the specs that are wrong, or that start other jobs.
	notable, faults, parents := map[*string]verdict{}, map[string]error{}, map[string]*model.Plan{}
	for _, spec := range m.specs {
		if plan, err := plans.CheckDeclared(model.InZone(*spec, zone)); err != nil || len(plan.Starts) > 0 {
			notable[spec] = verdict{plan, err}
		}
	}
	if len(notable) == 0 {
		return errors.Join(m.faults...)
	}
	for name, d := range m.jobs {
		if v := notable[d.spec]; v.err != nil {
			faults[name] = v.err
		} else if v.plan != nil {
			parents[name] = v.plan
		}
	}
	for name := range parents {
		if err := m.checkChildren(name, parents); err != nil {
			faults[name] = err
		}
	}
	errs := slices.Clone(m.faults)
	for _, name := range slices.Sorted(maps.Keys(faults)) {
		errs = append(errs, m.jobs[name].fault(name, faults[name]))
	}
	return errors.Join(errs...)
}

// checkChildren takes the plans of the jobs that start others.
func (m *Mux) checkChildren(name string, parents map[string]*model.Plan) error {
	for _, child := range parents[name].Then {
		if m.jobs[child] == nil && !m.jobs[name].thenIsRemote {
			return fmt.Errorf("its Then names %q, which is not declared: Handle it on the same Mux, or use ThenRemote if only other replicas declare it", child)
		}
	}
	return model.FindCycle(name, func(jobs []string) ([]*model.Plan, error) {
		plans := make([]*model.Plan, len(jobs))
		for i, job := range jobs {
			plans[i] = parents[job]
		}
		return plans, nil
	})
}

// freeze makes Handle panic until thaw. The jobs that it returns never change, so they can be read without the mutex.
func (m *Mux) freeze() (jobs map[string]*declaration, thaw func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.running, m.lent = m.running+1, true
	return m.jobs, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.running--
	}
}

// newBuild returns what a replica publishes of its jobs. Replicas with the same jobs and Config give the same bytes.
func newBuild(jobs map[string]*declaration, c Config) (*ledger.Build, error) {
	catalog := &model.Catalog{Jobs: make(map[string]int, len(jobs)), Pipelines: map[string]bool{}, Limits: c.Mux.limitSizes(), Canary: c.Canary}
	zoned := c.Mux.specsInZone(c.Zone)
	catalog.Specs = slices.Sorted(maps.Values(zoned))
	positions := make(map[*string]int, len(zoned))
	for spec, inZone := range zoned {
		positions[spec], _ = slices.BinarySearch(catalog.Specs, inZone)
	}
	for name, d := range jobs {
		if catalog.Jobs[name] = positions[d.spec]; d.fn == nil {
			catalog.Pipelines[name] = true
		}
	}
	return ledger.NewBuild(catalog)
}
