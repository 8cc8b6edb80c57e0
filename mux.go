package jobkit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"
	"unique"

	"github.com/x/jobkit/internal/ledger"
)

// HandlerFunc does the work of one task. An error or a panic fails the attempt.
// Once ctx has ended, its cause decides the outcome, even if the handler returns nil.
type HandlerFunc func(ctx context.Context, t *Task) error

// Middleware wraps every handler of a replica; see [Config.Middleware].
type Middleware func(HandlerFunc) HandlerFunc

// Mux holds the jobs that a program declares. The zero Mux is ready to use.
type Mux struct {
	mu   sync.Mutex
	jobs map[string]*declaration
	// faults are the mistakes that Handle found, for New and Run to report.
	faults []error
	// running counts the schedulers that run it.
	running int
}

type declaration struct {
	fn HandlerFunc
	// spec is encoded, and shared among the jobs that have the same.
	spec unique.Handle[string]
	// caller is where Handle was called.
	caller uintptr
}

var defaultMux Mux

// NewMux returns an empty Mux, for [Config.Mux].
func NewMux() *Mux { return new(Mux) }

// Handle is [Mux.Handle] on the default Mux.
func Handle(name string, fn HandlerFunc, opts ...Option) { defaultMux.handle(name, fn, opts) }

// Handle declares a job and its handler. With no schedule, the job runs when triggered.
//
// The name is any text of up to 200 bytes; spaces around it are dropped, and
// letter case matters. [New] reports a bad name or option, and a name used twice.
// Handle panics while a scheduler runs the Mux: use [Scheduler.Define] then.
func (m *Mux) Handle(name string, fn HandlerFunc, opts ...Option) { m.handle(name, fn, opts) }

func (m *Mux) handle(given string, fn HandlerFunc, opts []Option) {
	var caller [1]uintptr
	runtime.Callers(3, caller[:])
	name, nameErr := ledger.CleanName("job name", given)
	spec, specErr := encodeOptions(opts)

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.running > 0 {
		panic(fmt.Sprintf("jobkit: Handle(%q) was called while a scheduler runs this Mux: call it before Run, or use Scheduler.Define", given))
	}
	d := &declaration{fn, unique.Make(spec), caller[0]}
	switch first := m.jobs[name]; {
	case nameErr != nil:
		m.faults = append(m.faults, fmt.Errorf("job at %s: %w", d.source(), nameErr))
		return
	case first != nil:
		m.faults = append(m.faults, d.fault(name, fmt.Errorf("it is already declared at %s: rename one", first.source())))
		return
	case fn == nil:
		m.faults = append(m.faults, d.fault(name, errors.New("its handler is nil")))
	}
	if specErr != nil {
		m.faults = append(m.faults, d.fault(name, specErr))
	}
	if m.jobs == nil {
		m.jobs = map[string]*declaration{}
	}
	m.jobs[name] = d
}

func (d *declaration) source() string {
	frame, _ := runtime.CallersFrames([]uintptr{d.caller}).Next()
	return fmt.Sprintf("%s:%d", frame.File, frame.Line)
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
func (m *Mux) check(plans *ledger.Plans, zone string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	type verdict struct {
		plan *ledger.Plan
		err  error
	}
	verdicts, faults, children := map[unique.Handle[string]]verdict{}, map[string]error{}, map[string][]string{}
	for name, d := range m.jobs {
		v, known := verdicts[d.spec]
		if !known {
			v.plan, v.err = plans.Check(ledger.InZone(d.spec.Value(), zone), "", time.Now())
			verdicts[d.spec] = v
		}
		if v.err != nil {
			faults[name] = v.err
		} else if len(v.plan.Then) > 0 {
			children[name] = v.plan.Then
		}
	}
	for name := range children {
		if err := m.checkChildren(name, children); err != nil {
			faults[name] = err
		}
	}
	errs := slices.Clone(m.faults)
	for _, name := range slices.Sorted(maps.Keys(faults)) {
		errs = append(errs, m.jobs[name].fault(name, faults[name]))
	}
	return errors.Join(errs...)
}

func (m *Mux) checkChildren(name string, children map[string][]string) error {
	for _, child := range children[name] {
		if m.jobs[child] == nil {
			return fmt.Errorf("its Then names %q, which is not declared: Handle it on the same Mux", child)
		}
	}
	return ledger.FindCycle(name, func(job string) ([]string, error) { return children[job], nil })
}

// freeze makes Handle panic until thaw, so that the jobs can be read without the mutex.
func (m *Mux) freeze() (jobs map[string]*declaration, thaw func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.running++
	return m.jobs, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.running--
	}
}

func newCatalog(jobs map[string]*declaration, zone string) (*ledger.Catalog, error) {
	zoned, specs := map[unique.Handle[string]]string{}, make(map[string]string, len(jobs))
	for name, d := range jobs {
		if zoned[d.spec] == "" {
			zoned[d.spec] = ledger.InZone(d.spec.Value(), zone)
		}
		specs[name] = zoned[d.spec]
	}
	return ledger.NewCatalog(specs)
}
