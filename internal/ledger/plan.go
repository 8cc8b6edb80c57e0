package ledger

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/x/jobkit/internal/schedule"
	"github.com/x/jobkit/route"
)

// Plan is Options, checked and parsed. It is shared, so nobody changes it.
type Plan struct {
	Options
	// Err says why the options cannot be followed. Such a job gets no ticks and starts no task.
	Err error
	// Schedule is nil with no schedule, and with a fixed delay.
	Schedule schedule.Schedule
	// ResolvedZone is the zone that a cron spec is read in, and "" if none was set.
	ResolvedZone string
	Strategy     route.Strategy
	// zoneClash is set if the spec and In name different zones. The spec's wins.
	zoneClash error
}

const cachedPlans = 4096

// Plans turns stored options into plans. It is safe for concurrent use.
type Plans struct {
	zones schedule.Zones
	cache *lru.Cache[[2]string, *Plan]
}

// NewPlans returns an empty cache.
func NewPlans() *Plans {
	cache, _ := lru.New[[2]string, *Plan](cachedPlans) // fails only for a size below 1
	return &Plans{cache: cache}
}

// Of returns the plan for a declaration and an override, either of which may be empty.
func (ps *Plans) Of(declared, override string) *Plan {
	key := [2]string{declared, override}
	if p, ok := ps.cache.Get(key); ok {
		return p
	}
	p := &Plan{Options: defaultOptions()}
	for _, spec := range key {
		if spec != "" && p.Err == nil {
			p.Err = json.Unmarshal([]byte(spec), &p.Options)
		}
	}
	if p.Err == nil {
		p.Err = errors.Join(ps.parseSchedule(p), p.parsePlacement(), p.checkRanges())
	}
	ps.cache.Add(key, p)
	return p
}

// Check returns the plan for options that a user is about to set, or what is wrong with them.
func (ps *Plans) Check(declared, override string, now time.Time) (*Plan, error) {
	p, own := ps.Of(declared, override), ps.Of(cmp.Or(override, declared), "")
	switch {
	case p.Err != nil:
		return nil, Invalid(p.Err)
	case p.zoneClash != nil && own.Zone != "":
		return nil, Invalid(p.zoneClash)
	case own.When.Kind == WhenCron:
		if _, ok := p.Schedule.Next(now); !ok {
			return nil, Invalid(fmt.Errorf("cron %q never fires again: its years have passed", p.When.Cron))
		}
	}
	return p, nil
}

func (ps *Plans) parseSchedule(p *Plan) error {
	zone := time.UTC
	if name := cmp.Or(strings.TrimSpace(p.Zone), p.AppZone); name != "" {
		var err error
		if zone, err = ps.zones.Load(name); err != nil {
			return err
		}
		p.ResolvedZone = zone.String()
	}
	switch p.When.Kind {
	case "":
	case WhenCron:
		cron, err := ps.zones.Parse(p.When.Cron, zone)
		if err != nil {
			return err
		}
		if p.Zone != "" && cron.Zone() != "" && cron.Zone() != p.ResolvedZone {
			p.zoneClash = fmt.Errorf("the cron spec names the zone %s and In names %s: keep one", cron.Zone(), p.ResolvedZone)
		}
		p.Schedule, p.ResolvedZone = cron, cmp.Or(cron.Zone(), p.ResolvedZone)
	case WhenEvery, WhenDelay:
		if p.When.Interval < schedule.MinInterval {
			return fmt.Errorf("the interval is %v and must be at least %v; write a unit, as in 5*time.Second", p.When.Interval, schedule.MinInterval)
		}
		if p.When.Kind == WhenEvery {
			p.Schedule = schedule.Every(p.When.Interval)
		}
	case WhenAt:
		if err := CheckTime("the time of At", p.When.At); err != nil {
			return err
		}
		p.Schedule = schedule.At(time.UnixMilli(p.When.At))
	default:
		return fmt.Errorf("the schedule kind %q is unknown to this release", p.When.Kind)
	}
	return nil
}

// CheckTime refuses the zero time, and others that are surely mistakes.
func CheckTime(what string, ms int64) error {
	if t := time.UnixMilli(ms).UTC(); ms <= 0 || t.Year() > 9999 {
		return Invalid(fmt.Errorf("%s is %s and must be after 1970-01-01 and before the year 10000", what, t.Format(time.RFC3339)))
	}
	return nil
}

func (p *Plan) parsePlacement() (err error) {
	switch p.Where.Kind {
	case WhereRoute:
		p.Strategy, err = route.Parse(p.Where.Route)
	case WhereBroadcast:
	case WhereShards:
		err = within("Shards", p.Where.Shards, 1, MaxShards)
	case WhereShardParams:
		err = within("the number of ShardParams", len(p.Where.Params), 1, MaxShards)
	default:
		err = fmt.Errorf("the placement %q is unknown to this release", p.Where.Kind)
	}
	return err
}

func (p *Plan) checkRanges() error {
	errs := []error{
		oneOf("the misfire policy", p.Misfire, MisfireOnce, MisfireSkip, MisfireAll),
		oneOf("the overlap policy", p.Overlap, OverlapQueue, OverlapSkip, OverlapReplace, OverlapAllow),
		within("MaxParallel", p.MaxParallel, 0, 1_000_000),
		within("MaxQueue", p.MaxQueue, 0, maxQueue),
		within("Retries", p.Retries, 0, maxRetries),
		checkDuration("Jitter", p.Jitter),
		checkDuration("Timeout", p.Timeout),
		checkDuration("the minimum of Backoff", p.Backoff.Min),
	}
	if p.Backoff.Max < p.Backoff.Min {
		errs = append(errs, fmt.Errorf("the maximum of Backoff, %v, is below its minimum, %v", p.Backoff.Max, p.Backoff.Min))
	}
	return errors.Join(errs...)
}

func within(what string, n, lo, hi int) error {
	if n < lo || n > hi {
		return fmt.Errorf("%s is %d and must be from %d to %d", what, n, lo, hi)
	}
	return nil
}

func oneOf(what, value string, allowed ...string) error {
	if !slices.Contains(allowed, value) {
		return fmt.Errorf("%s is %q and must be one of %s", what, value, strings.Join(allowed, ", "))
	}
	return nil
}

func checkDuration(what string, d time.Duration) error {
	if d != 0 && d < time.Millisecond {
		return fmt.Errorf("%s is %v and must be 0 or at least 1ms; write a unit, as in 5*time.Second", what, d)
	}
	return nil
}

func (p *Plan) sameSchedule(other *Plan) bool {
	return p.When == other.When && (p.When.Kind != WhenCron || cmp.Or(p.ResolvedZone, "UTC") == cmp.Or(other.ResolvedZone, "UTC"))
}

// Kinds returns the names of the options that an encoded Spec sets, sorted.
func Kinds(spec string) []string {
	var set map[string]json.RawMessage
	_ = json.Unmarshal([]byte(spec), &set) // an empty or unreadable one sets none
	return slices.Sorted(maps.Keys(set))
}

// FindCycle follows Then from a job, and returns an error if that leads back to it.
func FindCycle(job string, children func(job string) ([]string, error)) error {
	seen := map[string]bool{}
	var walk func(path []string) error
	walk = func(path []string) error {
		next, err := children(path[len(path)-1])
		for _, child := range next {
			switch {
			case err != nil:
			case child == job:
				err = Invalid(fmt.Errorf("its Then forms a cycle, %s: remove one link", strings.Join(append(path, child), " → ")))
			case !seen[child]:
				seen[child] = true
				err = walk(append(path, child))
			}
		}
		return err
	}
	return walk([]string{job})
}
