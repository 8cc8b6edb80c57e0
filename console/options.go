package console

import (
	"errors"
	"strings"
	"time"

	"github.com/x/jobkit"
	"github.com/x/jobkit/route"
)

// jobOptions is a set of options as the JSON API reads and writes it. A nil field is not set.
type jobOptions struct {
	Cron       *string `json:"cron,omitzero"`
	Every      *string `json:"every,omitzero"`
	FixedDelay *string `json:"fixedDelay,omitzero"`
	At         *string `json:"at,omitzero"`
	Zone       *string `json:"zone,omitzero"`
	Jitter     *string `json:"jitter,omitzero"`
	Misfire    *string `json:"misfire,omitzero"`

	Route       *string   `json:"route,omitzero"`
	Broadcast   *bool     `json:"broadcast,omitzero"`
	Shards      *int      `json:"shards,omitzero"`
	ShardParams *[]string `json:"shardParams,omitzero"`
	MaxParallel *int      `json:"maxParallel,omitzero"`

	Overlap    *string   `json:"overlap,omitzero"`
	MaxQueue   *int      `json:"maxQueue,omitzero"`
	Timeout    *string   `json:"timeout,omitzero"`
	Retries    *int      `json:"retries,omitzero"`
	BackoffMin *string   `json:"backoffMin,omitzero"`
	BackoffMax *string   `json:"backoffMax,omitzero"`
	AtMostOnce *bool     `json:"atMostOnce,omitzero"`
	Params     *string   `json:"params,omitzero"`
	Then       *[]string `json:"then,omitzero"`
}

func optionsOf(in jobkit.JobOptions) jobOptions {
	o := jobOptions{
		Zone: &in.Zone, Jitter: new(exactDuration(in.Jitter)), Misfire: new(string(in.Misfire)), MaxParallel: &in.MaxParallel,
		Overlap: new(string(in.Overlap)), MaxQueue: &in.MaxQueue, Timeout: new(exactDuration(in.Timeout)), Retries: &in.Retries,
		BackoffMin: new(exactDuration(in.BackoffMin)), BackoffMax: new(exactDuration(in.BackoffMax)),
		AtMostOnce: &in.AtMostOnce, Params: &in.Params, Then: new(append([]string{}, in.Then...)),
	}
	switch {
	case in.Cron != "":
		o.Cron = &in.Cron
	case in.Every != 0:
		o.Every = new(exactDuration(in.Every))
	case in.FixedDelay != 0:
		o.FixedDelay = new(exactDuration(in.FixedDelay))
	case !in.At.IsZero():
		o.At = new(in.At.Format(time.RFC3339Nano))
	}
	switch {
	case in.Broadcast:
		o.Broadcast = &in.Broadcast
	case len(in.ShardParams) > 0:
		o.ShardParams = &in.ShardParams
	case in.Shards > 0:
		o.Shards = &in.Shards
	default:
		o.Route = new(in.Route.String())
	}
	return o
}

// overrideOf returns the options that a job's override sets.
func overrideOf(job jobkit.JobInfo) (o jobOptions) {
	all := optionsOf(job.Options)
	for _, kind := range job.Overridden {
		o.copyKind(kind, all)
	}
	return o
}

// copyKind takes over one kind of option, as JobInfo.Overridden names them.
func (o *jobOptions) copyKind(kind string, from jobOptions) {
	switch kind {
	case "schedule":
		o.Cron, o.Every, o.FixedDelay, o.At = from.Cron, from.Every, from.FixedDelay, from.At
	case "zone":
		o.Zone = from.Zone
	case "jitter":
		o.Jitter = from.Jitter
	case "misfire":
		o.Misfire = from.Misfire
	case "placement":
		o.Route, o.Broadcast, o.Shards, o.ShardParams = from.Route, from.Broadcast, from.Shards, from.ShardParams
	case "maxParallel":
		o.MaxParallel = from.MaxParallel
	case "overlap":
		o.Overlap = from.Overlap
	case "maxQueue":
		o.MaxQueue = from.MaxQueue
	case "timeout":
		o.Timeout = from.Timeout
	case "retries":
		o.Retries = from.Retries
	case "backoff":
		o.BackoffMin, o.BackoffMax = from.BackoffMin, from.BackoffMax
	case "atMostOnce":
		o.AtMostOnce = from.AtMostOnce
	case "params":
		o.Params = from.Params
	case "then":
		o.Then = from.Then
	}
}

// build turns the set into options, or reports all that it cannot read. The scheduler checks their ranges.
func (o jobOptions) build() ([]jobkit.Option, error) {
	var b builder
	b.atMostOne("cron, every, fixedDelay and at", o.Cron != nil, o.Every != nil, o.FixedDelay != nil, o.At != nil)
	b.atMostOne("route, broadcast, shards and shardParams", o.Route != nil, o.Broadcast != nil, o.Shards != nil, o.ShardParams != nil)

	add(&b, o.Cron, jobkit.Cron)
	add(&b, parsed(&b, "every", o.Every, parseDuration), jobkit.Every)
	add(&b, parsed(&b, "fixedDelay", o.FixedDelay, parseDuration), jobkit.FixedDelay)
	add(&b, parsed(&b, "at", o.At, parseTime), jobkit.At)
	add(&b, o.Zone, jobkit.In)
	add(&b, parsed(&b, "jitter", o.Jitter, parseDuration), jobkit.Jitter)
	add(&b, (*jobkit.MisfirePolicy)(o.Misfire), jobkit.OnMisfire)
	add(&b, parsed(&b, "route", o.Route, parseRoute), jobkit.Route)
	add(&b, o.Broadcast, func(on bool) jobkit.Option {
		b.check(on, "broadcast can only be true: to end it, set route, shards or shardParams")
		return jobkit.Broadcast()
	})
	add(&b, o.Shards, jobkit.Shards)
	add(&b, o.ShardParams, func(values []string) jobkit.Option { return jobkit.ShardParams(values...) })
	add(&b, o.MaxParallel, jobkit.MaxParallel)
	add(&b, (*jobkit.OverlapPolicy)(o.Overlap), jobkit.OnOverlap)
	add(&b, o.MaxQueue, jobkit.MaxQueue)
	add(&b, parsed(&b, "timeout", o.Timeout, parseDuration), jobkit.Timeout)
	add(&b, o.Retries, jobkit.Retries)
	add(&b, o.Params, jobkit.Params)
	add(&b, o.Then, func(jobs []string) jobkit.Option { return jobkit.Then(jobs...) })
	if o.AtMostOnce != nil && *o.AtMostOnce {
		b.options = append(b.options, jobkit.AtMostOnce())
	}
	b.check((o.BackoffMin == nil) == (o.BackoffMax == nil), "set backoffMin and backoffMax together")
	lo, hi := parsed(&b, "backoffMin", o.BackoffMin, parseDuration), parsed(&b, "backoffMax", o.BackoffMax, parseDuration)
	if lo != nil && hi != nil {
		b.options = append(b.options, jobkit.Backoff(*lo, *hi))
	}
	return b.options, errors.Join(b.errs...)
}

type builder struct {
	options []jobkit.Option
	errs    []error
}

func (b *builder) check(ok bool, problem string) {
	if !ok {
		b.errs = append(b.errs, invalid("%s", problem))
	}
}

// atMostOne is needed because an object has no order, so no option can be the last and win.
func (b *builder) atMostOne(names string, set ...bool) {
	count := 0
	for _, is := range set {
		if is {
			count++
		}
	}
	b.check(count <= 1, "set only one of "+names)
}

func add[T any](b *builder, value *T, option func(T) jobkit.Option) {
	if value != nil {
		b.options = append(b.options, option(*value))
	}
}

func parsed[T any](b *builder, name string, text *string, parse func(name, text string) (T, error)) *T {
	if text == nil {
		return nil
	}
	value, err := parse(name, *text)
	b.errs = append(b.errs, err)
	return &value
}

func parseRoute(_, text string) (route.Strategy, error) {
	strategy, err := route.Parse(text)
	if err != nil {
		return strategy, invalid("%.400v", err)
	}
	return strategy, nil
}

// exactDuration is Duration.String without its trailing zero units: 5m for 5m0s.
func exactDuration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}
