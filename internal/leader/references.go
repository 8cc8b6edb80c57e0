package leader

import (
	"context"
	"maps"
	"slices"

	"github.com/x/jobkit/internal/ledger"
	"github.com/x/jobkit/internal/model"
)

// references holds the plans of the jobs that other jobs refer to: those whose handlers they borrow,
// and their children and steps. The rules cannot read, so these are loaded before a job is advanced.
type references struct {
	// plans has nil for a job that does not exist.
	plans map[string]*model.Plan
	// generation changes whenever a plan is forgotten.
	generation int64
}

// neverLoaded is no generation.
const neverLoaded = -1

func (r *references) forgetAll() { r.plans, r.generation = nil, r.generation+1 }

// definitionChanged has the jobs that wait for a job, or that depend on its options, looked at again.
func (t *term) definitionChanged(job string) {
	if _, referred := t.references.plans[job]; referred {
		delete(t.references.plans, job)
		t.references.generation++
		t.queues.wakeAll(noPeer)
	}
}

// loadReferences reads one page of the jobs that the entries refer to, and marks the entries that then lack none.
func (t *term) loadReferences(ctx context.Context, entries []*entry) error {
	var wanted map[string]bool
	var waiting []*entry
	for _, e := range entries {
		if e.job == nil || e.job != e.countedJob || e.referencesAsOf == t.references.generation {
			continue
		}
		missing := t.missingReferences(e.job)
		if len(missing) == 0 {
			e.referencesAsOf = t.references.generation
			continue
		}
		if waiting = append(waiting, e); wanted == nil {
			wanted = map[string]bool{}
		}
		for _, name := range missing[:min(len(missing), ledger.PageSize-len(wanted))] {
			wanted[name] = true
		}
	}
	jobs, err := t.Ledger.Describe(ctx, slices.Collect(maps.Keys(wanted)))
	if t.moved(); err != nil {
		return err
	}
	for _, j := range jobs {
		t.remember(j)
	}
	for _, e := range waiting {
		if len(t.missingReferences(e.job)) == 0 {
			e.referencesAsOf = t.references.generation
		}
	}
	return nil
}

func (t *term) missingReferences(j *model.Job) (missing []string) {
	if j.Broken != nil {
		return nil
	}
	declaration, _ := t.Declaration(j.Name)
	handler, starts := j.Refers(t.Ledger.Plans, declaration.Spec)
	if _, known := t.references.plans[handler]; handler != "" && !known {
		missing = append(missing, handler)
	}
	// Of a child or a step it matters only that it exists, which a declaration shows.
	for _, name := range starts {
		_, known := t.references.plans[name]
		if _, declared := t.Declaration(name); !known && !declared {
			missing = append(missing, name)
		}
	}
	return missing
}

// remember keeps the plan that a stored job has, or will have once it is in line with the catalogs.
func (t *term) remember(j *model.Job) {
	if t.references.plans == nil {
		t.references.plans = map[string]*model.Plan{}
	}
	var plan *model.Plan
	if declaration, declared := t.Declaration(j.Name); declared && !j.Defined() {
		plan = t.Ledger.Plans.Of(declaration.Spec, j.Override)
	} else if j.Exists {
		plan = j.Plan
	}
	t.references.plans[j.Name] = plan
}

// PlanOf implements model.Fleet.
func (t *term) PlanOf(job string) *model.Plan {
	if plan, known := t.references.plans[job]; known {
		return plan
	}
	if declaration, declared := t.Declaration(job); declared {
		return t.Ledger.Plans.Of(declaration.Spec, "")
	}
	return nil
}

// Generation implements model.Fleet.
func (t *term) Generation() int64 { return t.references.generation }
