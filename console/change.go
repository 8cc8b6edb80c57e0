package console

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"strings"

	"github.com/x/jobkit"
)

// change is one operation that writes. Its type is the JSON API's request, and forms build the same.
type change interface {
	apply(context.Context, *jobkit.Scheduler) (subject, error)
	// describe returns the operation's name, and what the log should say beyond its subject.
	describe() (string, []slog.Attr)
}

// subject is what a change acted on, and the JSON API's answer to it.
type subject struct {
	Job string       `json:"job,omitzero"`
	Run jobkit.RunID `json:"run,omitzero"`
}

// perform applies a change and logs it. One that failed in Redis is logged too, since it may have been made.
func (x *exchange) perform(c change) (subject, error) {
	done, err := c.apply(x.ctx, x.scheduler)
	done.Job = strings.TrimSpace(done.Job)
	if err != nil && statusOf(err) < 500 {
		return done, err
	}
	action, details := c.describe()
	attrs := slices.DeleteFunc([]slog.Attr{
		slog.String("action", action), slog.String("job", done.Job), slog.String("run", string(done.Run)),
		slog.String("user", x.user), slog.String("remote", x.r.RemoteAddr),
	}, func(a slog.Attr) bool { return a.Value.String() == "" })
	level, message := slog.LevelInfo, "console change"
	if err != nil {
		level, message, details = slog.LevelWarn, "console change with an unknown outcome", append(details, slog.String("error", err.Error()))
	}
	cmp.Or(x.Logger, slog.Default()).LogAttrs(x.ctx, level, message, append(attrs, details...)...)
	return done, err
}

// attr leaves out the values of params, which may be secret or long.
func (o jobOptions) attr() slog.Attr {
	if o.Params != nil {
		o.Params = new("…")
	}
	if o.ShardParams != nil {
		o.ShardParams = &[]string{"…"}
	}
	text, _ := json.Marshal(o) // strings and numbers cannot fail
	return slog.String("options", string(text))
}

type onJob struct {
	Job string `json:"job"`
}

type (
	pause  onJob
	resume onJob
	reset  onJob
	remove onJob
)

func (pause) describe() (string, []slog.Attr)  { return "pause", nil }
func (resume) describe() (string, []slog.Attr) { return "resume", nil }
func (reset) describe() (string, []slog.Attr)  { return "reset", nil }
func (remove) describe() (string, []slog.Attr) { return "remove", nil }

func (c pause) apply(ctx context.Context, s *jobkit.Scheduler) (subject, error) {
	return subject{Job: c.Job}, s.Pause(ctx, c.Job)
}

func (c resume) apply(ctx context.Context, s *jobkit.Scheduler) (subject, error) {
	return subject{Job: c.Job}, s.Resume(ctx, c.Job)
}

func (c reset) apply(ctx context.Context, s *jobkit.Scheduler) (subject, error) {
	return subject{Job: c.Job}, s.Override(ctx, c.Job)
}

func (c remove) apply(ctx context.Context, s *jobkit.Scheduler) (subject, error) {
	return subject{Job: c.Job}, s.Remove(ctx, c.Job)
}

type trigger struct {
	Job    string  `json:"job"`
	Params *string `json:"params"`
	Time   *string `json:"time"`
	Peer   *string `json:"peer"`
	Key    *string `json:"key"`
}

func (c trigger) describe() (string, []slog.Attr) {
	return "trigger", []slog.Attr{slog.Bool("own_params", c.Params != nil)}
}

func (c trigger) apply(ctx context.Context, s *jobkit.Scheduler) (subject, error) {
	var opts []jobkit.TriggerOption
	if c.Params != nil {
		opts = append(opts, jobkit.WithParams(*c.Params))
	}
	if c.Peer != nil {
		opts = append(opts, jobkit.WithPeer(*c.Peer))
	}
	if c.Key != nil {
		opts = append(opts, jobkit.WithKey(*c.Key))
	}
	if c.Time != nil {
		at, err := parseTime("time", *c.Time)
		if err != nil {
			return subject{}, err
		}
		opts = append(opts, jobkit.WithTime(at))
	}
	id, err := s.Trigger(ctx, c.Job, opts...)
	return subject{c.Job, id}, err
}

type define struct {
	Job     string     `json:"job"`
	Handler string     `json:"handler"`
	Options jobOptions `json:"options"`
}

func (c define) describe() (string, []slog.Attr) {
	return "define", []slog.Attr{slog.String("handler", c.Handler), c.Options.attr()}
}

func (c define) apply(ctx context.Context, s *jobkit.Scheduler) (subject, error) {
	opts, err := c.Options.build()
	if err == nil {
		err = s.Define(ctx, c.Job, c.Handler, opts...)
	}
	return subject{Job: c.Job}, err
}

type override struct {
	Job     string      `json:"job"`
	Options *jobOptions `json:"options"`
}

func (c override) describe() (string, []slog.Attr) { return "override", []slog.Attr{c.Options.attr()} }

func (c override) apply(ctx context.Context, s *jobkit.Scheduler) (subject, error) {
	done := subject{Job: c.Job}
	if c.Options == nil {
		return done, invalid("options is missing: to clear the override, use reset")
	}
	opts, err := c.Options.build()
	if err != nil {
		return done, err
	}
	if once := c.Options.AtMostOnce; once != nil && !*once {
		job, err := s.GetJob(ctx, c.Job)
		if err != nil {
			return done, err
		}
		if job.Options.AtMostOnce && !slices.Contains(job.Overridden, "atMostOnce") {
			return done, invalid("job %q is declared AtMostOnce, which an override cannot turn off", job.Name)
		}
	}
	return done, s.Override(ctx, c.Job, opts...)
}

type cancel struct {
	Run   jobkit.RunID `json:"run"`
	Force bool         `json:"force"`
}

func (c cancel) describe() (string, []slog.Attr) {
	return "cancel", []slog.Attr{slog.Bool("force", c.Force)}
}

func (c cancel) apply(ctx context.Context, s *jobkit.Scheduler) (subject, error) {
	var opt jobkit.CancelOption
	if c.Force {
		opt = jobkit.Force()
	}
	id, err := required("run", c.Run)
	if err == nil {
		err = s.Cancel(ctx, id, opt)
	}
	return subject{Run: id}, err
}

type retry struct {
	Run jobkit.RunID `json:"run"`
}

func (retry) describe() (string, []slog.Attr) { return "retry", nil }

func (c retry) apply(ctx context.Context, s *jobkit.Scheduler) (subject, error) {
	id, err := required("run", c.Run)
	if err == nil {
		err = s.Retry(ctx, id)
	}
	return subject{Run: id}, err
}
