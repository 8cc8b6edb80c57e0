package console

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/x/jobkit"
)

const (
	previewTimes = 5
	minInterval  = 10 * time.Millisecond
)

// preview is what a schedule field comes to: its next ticks, a note, or what is wrong with it.
type preview struct {
	Now           time.Time
	Times         []time.Time
	Note, Problem string
}

func (x *exchange) showPreview() error {
	x.render(http.StatusOK, "preview", previewOf(x.query, time.Now()))
	return nil
}

func previewOf(form url.Values, now time.Time) preview {
	p := preview{Now: now}
	if err := p.fill(form.Get("when"), strings.TrimSpace(form.Get("schedule")), form.Get("zone")); err != nil {
		p.Problem = err.Error()
	}
	return p
}

func (p *preview) fill(when, schedule, zoneName string) error {
	zone, err := loadZone(zoneName)
	switch {
	case err != nil:
		return err
	case when == "":
		p.Note = "It runs only when triggered."
	case schedule == "":
		p.Note = "Its next times appear here."
	case when == "cron":
		if p.Times, err = cronTimes(schedule, zoneName, p.Now, previewTimes); err == nil && len(p.Times) == 0 {
			return invalid("it never fires again: its years have passed")
		}
	case when == "at":
		var at time.Time
		if at, err = parseWallTime(schedule, zone); err == nil {
			p.Times = []time.Time{at.In(zone)}
		}
		if err == nil && at.Before(p.Now) {
			p.Note = "That time has passed, so the misfire policy decides whether it runs."
		}
	default:
		return p.fillInterval(when, schedule, zone)
	}
	return err
}

func (p *preview) fillInterval(when, schedule string, zone *time.Location) error {
	d, err := parseDuration("the interval", schedule)
	if err != nil {
		return err
	}
	if d < minInterval {
		return invalid("the interval is %v and must be at least %v", d, minInterval)
	}
	if when == "fixedDelay" {
		p.Note = "It runs " + exactDuration(d) + " after each scheduled run ends."
		return nil
	}
	// The ticks of Every are the multiples of the interval since the Unix epoch.
	for i := range int64(previewTimes) {
		p.Times = append(p.Times, time.UnixMilli((p.Now.UnixMilli()/d.Milliseconds()+i+1)*d.Milliseconds()).In(zone))
	}
	return nil
}

// cronTimes reads a spec in a zone, unless it names its own.
func cronTimes(spec, zone string, after time.Time, n int) ([]time.Time, error) {
	// Read alone first, so that a message quotes the spec as it was typed.
	times, err := jobkit.NextTimes(spec, after, n)
	if err != nil || namesZone(spec) {
		return times, err
	}
	location, err := loadZone(zone)
	if err != nil {
		return nil, err
	}
	return jobkit.NextTimes("CRON_TZ="+location.String()+" "+spec, after, n)
}

func namesZone(spec string) bool {
	spec = keyword(spec)
	return strings.HasPrefix(spec, "cron_tz=") || strings.HasPrefix(spec, "tz=")
}

// loadZone asks the scheduler's parser, so that it accepts the same names as In.
func loadZone(name string) (*time.Location, error) {
	probe := "CRON_TZ=" + cmp.Or(strings.Join(strings.Fields(name), "_"), "UTC") + " @daily"
	times, err := jobkit.NextTimes(probe, time.Now(), 1)
	if err != nil {
		_, cause, _ := strings.Cut(err.Error(), `@daily": `)
		return nil, invalid("%s", cmp.Or(cause, err.Error()))
	}
	return times[0].Location(), nil
}
