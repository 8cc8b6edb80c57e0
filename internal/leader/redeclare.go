package leader

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/x/jobkit/internal/ledger"
	"github.com/x/jobkit/internal/store"
)

// deployment follows what the peers declare. When that changes, a pass brings every job in line with it.
type deployment struct {
	// declared holds the catalogs of the peers that are staying, the latest to appear first.
	declared []declaration
	// target names them.
	target string
	pass   *pass
}

type declaration struct {
	*ledger.Catalog
	// since is when the first of its peers started.
	since int64
}

// pass visits the declared names, and then the stored ones that are not among them.
type pass struct {
	names      []string
	begun      bool
	after      string
	storedDone bool
}

// Declaration implements ledger.World.
func (t *term) Declaration(job string) (spec string, since int64, ok bool) {
	for _, d := range t.declared {
		if spec, ok := d.Spec(job); ok {
			return spec, d.since, true
		}
	}
	return "", 0, false
}

// compareCatalogs counts uptimes back from before the peers were listed, so that a slow call loses no first tick.
func (t *term) compareCatalogs(survey ledger.Survey, asked time.Time) {
	t.declared = nil
	for _, p := range t.ordered {
		// Silence, not Age: after an outage of the store, no job goes dormant.
		if p.catalog == nil || p.Draining || p.Silence >= ledger.SilentBeats*p.Every {
			continue
		}
		since := asked.Add(-p.Uptime).UnixMilli()
		if i := slices.IndexFunc(t.declared, func(d declaration) bool { return d.Catalog == p.catalog }); i >= 0 {
			t.declared[i].since = min(t.declared[i].since, since)
		} else {
			t.declared = append(t.declared, declaration{p.catalog, since})
		}
	}
	slices.SortFunc(t.declared, func(a, b declaration) int {
		return cmp.Or(cmp.Compare(survey.Appeared[b.Hash], survey.Appeared[a.Hash]), cmp.Compare(a.Hash, b.Hash))
	})
	hashes := []string{"applied"}
	for _, d := range t.declared {
		hashes = append(hashes, d.Hash)
	}
	target := strings.Join(hashes, " ")
	if target == cmp.Or(t.target, survey.Applied) {
		t.target = target
		return
	}
	t.target, t.pass = target, &pass{}
	for _, d := range t.declared {
		t.pass.names = slices.AppendSeq(t.pass.names, maps.Keys(d.Jobs))
	}
	slices.Sort(t.pass.names)
	t.pass.names = slices.Compact(t.pass.names)
}

// redeclare feeds the pass a page at a time.
func (t *term) redeclare(ctx context.Context) error {
	p := t.pass
	if p == nil || len(t.queues[redeclared]) >= maxBatch {
		return nil
	}
	if !p.begun {
		// A pass that a crash cuts short must be made again, even if the peers go back to what they were.
		if err := t.putApplied(ctx, "none"); err != nil {
			return err
		}
		p.begun = true
	}
	switch {
	case len(p.names) > 0:
		page := p.names[:min(len(p.names), maxBatch)]
		p.names = p.names[len(page):]
		for _, name := range page {
			t.push(redeclared, t.entry(name))
		}
	case !p.storedDone:
		names, more, err := t.Ledger.Names(ctx, p.after, false)
		p.storedDone = !more
		for _, name := range names {
			if _, _, declared := t.Declaration(name); !declared {
				t.push(redeclared, t.entry(name))
			}
			p.after = name
		}
		return err
	case len(t.queues[redeclared]) == 0:
		t.pass = nil
		return t.putApplied(ctx, t.target)
	}
	return nil
}

func (t *term) putApplied(ctx context.Context, catalogs string) error {
	var b store.Batch
	ledger.PutApplied(&b, catalogs)
	return t.write(ctx, &b, nextHead())
}
