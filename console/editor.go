package console

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/x/jobkit"
	"github.com/x/jobkit/route"
)

// What saving the job form does.
const (
	modeNew      = "new"
	modeRedefine = "redefine"
	modeOverride = "override"
)

// suggestedHandlers bounds the jobs that are read to suggest handlers. Any other can be typed.
const suggestedHandlers = 200

// newJobOptions is what the form of a new job starts with.
func (x *exchange) newJobOptions() (jobkit.JobOptions, error) {
	stats, err := x.scheduler.Stats(x.ctx)
	return jobkit.JobOptions{
		Zone: stats.Zone, Misfire: jobkit.MisfireOnce, Overlap: jobkit.OverlapQueue, MaxQueue: 100, BackoffMin: time.Second, BackoffMax: time.Minute,
	}, err
}

var routes = []route.Strategy{
	route.RoundRobin(), route.Random(), route.LeastActive(), route.ConsistentHash(), route.First(),
	route.Last(), route.LFU(), route.LRU(), route.Failover(), route.Busyover(),
}

type editorPage struct {
	frame
	Mode     string
	Job      jobkit.JobInfo
	Form     url.Values
	Preview  preview
	Handlers []string
	Problem  string
}

// field is one labeled input of the form.
type field struct {
	Name, Label, Hint, Value string
	Choices                  []choice
	// Kind is set on the first input of a kind that is overridden, which offers to reset it.
	Kind  string
	Reset bool
}

type choice struct{ Value, Label string }

func (p editorPage) Field(name, label, hint string) field {
	f := field{Name: name, Label: label, Hint: hint, Value: p.Form.Get(name), Choices: p.choices(name)}
	for _, kind := range formKinds {
		if kind.inputs[0] == name && slices.Contains(p.Job.Overridden, kind.name) {
			f.Kind, f.Reset = kind.name, slices.Contains(p.Form["reset"], kind.name)
		}
	}
	return f
}

func (p editorPage) choices(name string) []choice {
	switch name {
	case "when":
		all := []choice{{"cron", "Cron"}, {"every", "Fixed rate"}, {"fixedDelay", "Fixed delay"}, {"at", "Once"}, {"", "When triggered"}}
		if o := p.Job.Options; p.Mode == modeOverride && scheduleText(o) != scheduleText(jobkit.JobOptions{}) {
			return all[:len(all)-1] // no option takes a schedule away
		}
		return all
	case "misfire":
		return []choice{{"once", "Run the latest tick"}, {"skip", "Run none"}, {"all", "Run them all"}}
	case "overlap":
		return []choice{{"queue", "Queue the new run"}, {"skip", "Skip the new run"}, {"replace", "Replace the earlier run"}, {"allow", "Run both"}}
	case "atMostOnce":
		return []choice{{"false", "Start it again elsewhere"}, {"true", "Fail it (at most once)"}}
	case "placement":
		return append(each(routes, func(s route.Strategy) choice { return choice{s.String(), "One peer, " + s.String()} }),
			choice{"broadcast", "Broadcast: a shard for each peer"}, choice{"shards", "A fixed number of shards"}, choice{"shardParams", "A shard for each value"})
	}
	return nil
}

// Marks returns the hidden inputs that hold the fingerprints.
func (p editorPage) Marks() []field {
	return each(formKinds, func(k formKind) field { return field{Name: "was." + k.name, Value: p.Form.Get("was." + k.name)} })
}

// modeOf edits a job's definition where it can. An override hides the defined values under it.
func modeOf(job jobkit.JobInfo) string {
	if job.Defined && len(job.Overridden) == 0 {
		return modeRedefine
	}
	return modeOverride
}

func (x *exchange) showNewJob() error {
	options, err := x.newJobOptions()
	if err != nil {
		return err
	}
	form := formOf(options)
	form.Set("when", "cron")
	return x.renderEditor(http.StatusOK, editorPage{Mode: modeNew, Form: form})
}

func (x *exchange) showEditor() error {
	job, err := x.scheduler.GetJob(x.ctx, x.query.Get("name"))
	if err != nil {
		return err
	}
	form := formOf(job.Options)
	form.Set("handler", job.Handler)
	return x.renderEditor(http.StatusOK, editorPage{Mode: modeOf(job), Job: job, Form: form})
}

func (x *exchange) renderEditor(status int, p editorPage) (err error) {
	if err := x.mayWrite(); err != nil {
		return err
	}
	title := map[string]string{modeNew: "New job", modeRedefine: "Edit " + p.Job.Name, modeOverride: "Override " + p.Job.Name}[p.Mode]
	if p.frame, _, err = x.newFrame("jobs", title); err != nil {
		return err
	}
	if p.Mode != modeOverride {
		jobs, _, err := take(x.scheduler.Jobs(x.ctx, jobkit.JobFilter{}), suggestedHandlers)
		if err != nil {
			return err
		}
		p.Handlers = slices.Compact(slices.Sorted(slices.Values(each(jobs, func(j jobkit.JobInfo) string { return j.Handler }))))
	}
	p.Live, p.Preview = false, previewOf(p.Form, p.Now)
	x.render(status, "editor", p)
	return nil
}

func (x *exchange) saveJob() error {
	form, err := x.readForm()
	if err != nil {
		return err
	}
	p := editorPage{Mode: modeNew, Form: form}
	if form.Get("mode") != modeNew {
		if p.Job, err = x.scheduler.GetJob(x.ctx, form.Get("job")); err != nil {
			return err
		}
		p.Mode = modeOf(p.Job)
	}
	if form.Has("preview") {
		return x.renderEditor(http.StatusOK, p)
	}
	err = x.submit(func(url.Values) (change, error) { return x.changeOf(p) })
	if err == nil || statusOf(err) != http.StatusBadRequest {
		return err
	}
	p.Problem = err.Error()
	return x.renderEditor(http.StatusBadRequest, p)
}

func (x *exchange) changeOf(p editorPage) (change, error) {
	if p.Mode == modeOverride {
		// Override replaces the last one whole, so start from that.
		options := overrideOf(p.Job)
		err := options.applyForm(p.Form)
		if err == nil && options == (jobOptions{}) {
			return reset{p.Job.Name}, nil
		}
		return override{p.Job.Name, &options}, err
	}
	c := define{Job: p.Form.Get("job"), Handler: p.Form.Get("handler"), Options: optionsOf(p.Job.Options)}
	if !p.Form.Has("handler") {
		c.Handler = p.Job.Handler // its override was cleared while the form was open
	}
	if p.Mode == modeNew {
		if _, err := x.scheduler.GetJob(x.ctx, c.Job); err == nil {
			return nil, invalid("there is already a job %q: choose another name, or edit that one", strings.TrimSpace(c.Job))
		} else if !errors.Is(err, jobkit.ErrNotFound) {
			return nil, err
		}
		defaults, err := x.newJobOptions()
		if err != nil {
			return nil, err
		}
		c.Options = optionsOf(defaults)
	}
	err := c.Options.applyForm(p.Form)
	if c.Options.Cron != nil && namesZone(*c.Options.Cron) {
		c.Options.Zone = nil // the spec's zone wins, as the preview showed
	}
	return c, err
}
