package console

import (
	"fmt"
	"html/template"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/x/jobkit"
)

var templateFuncs = template.FuncMap{
	"count":     count[int64],
	"number":    count[int],
	"plural":    plural,
	"sentence":  sentence,
	"clip":      clip,
	"exact":     exactDuration,
	"span":      span,
	"relative":  relative,
	"stamp":     stamp,
	"fineStamp": fineStamp,
	"moment":    func(now, at time.Time) moment { return moment{now, at} },
	"elapsed":   elapsed,
	"schedule":  scheduleText,
	"placement": placementText,
	"overdue":   overdue,
	"outcomes":  outcomes,
	"lower":     strings.ToLower,
	"has":       slices.Contains[[]string],
}

// moment is a time to show by its distance from now.
type moment struct{ Now, At time.Time }

// count groups the digits in threes.
func count[N int | int64](n N) string {
	text := strconv.FormatInt(int64(n), 10)
	for i := len(text) - 3; i > 0 && text[i-1] != '-'; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return count(n) + " " + noun
}

func sentence(text string) string {
	if text == "" {
		return ""
	}
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[size:]
}

// clip shortens text to its first line, and that to what fits in a table.
func clip(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	if short := fmt.Sprintf("%.140s", line); short != text {
		return short + "…"
	}
	return text
}

// span writes a duration to about three digits.
func span(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Second:
		return fmt.Sprintf("%d ms", max(d, 0).Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1f s", d.Truncate(100*time.Millisecond).Seconds())
	case d < time.Hour:
		return fmt.Sprintf("%d min %d s", d/time.Minute, d%time.Minute/time.Second)
	case d < day:
		return fmt.Sprintf("%d h %d min", d/time.Hour, d%time.Hour/time.Minute)
	}
	return fmt.Sprintf("%d d %d h", d/day, d%day/time.Hour)
}

func relative(now, at time.Time) string {
	var text string
	switch d := at.Sub(now).Abs(); {
	case d < time.Second:
		return "now"
	case d < time.Minute:
		text = fmt.Sprintf("%d s", d/time.Second)
	case d < time.Hour:
		text = fmt.Sprintf("%d min", d/time.Minute)
	case d < 48*time.Hour:
		text = fmt.Sprintf("%d h", d/time.Hour)
	default:
		// By seconds, since a Duration ends at 292 years.
		text = plural(int(max(at.Unix()-now.Unix(), now.Unix()-at.Unix())/(24*60*60)), "day")
	}
	if at.After(now) {
		return "in " + text
	}
	return text + " ago"
}

func stamp(t time.Time) string { return t.Format("2006-01-02 15:04:05 MST") }

func fineStamp(t time.Time) string { return t.Format("2006-01-02 15:04:05.000 MST") }

// elapsed is how long something took, or has taken so far.
func elapsed(now, start, end time.Time) string {
	if start.IsZero() {
		return "—"
	}
	return span(orNow(end, now).Sub(start))
}

func orNow(t, now time.Time) time.Time {
	if t.IsZero() {
		return now
	}
	return t
}

func scheduleText(o jobkit.JobOptions) string {
	switch {
	case o.Cron != "":
		return o.Cron
	case o.Every != 0:
		return "Every " + exactDuration(o.Every)
	case o.FixedDelay != 0:
		return exactDuration(o.FixedDelay) + " after each run"
	case !o.At.IsZero():
		return "Once, at " + stamp(o.At)
	}
	return "When triggered"
}

func placementText(o jobkit.JobOptions) string {
	switch {
	case o.Broadcast:
		return "Broadcast"
	case len(o.ShardParams) > 0:
		return plural(len(o.ShardParams), "shard") + ", by value"
	case o.Shards > 0:
		return plural(o.Shards, "shard")
	}
	return "One peer, " + o.Route.String()
}

// lateAfter is longer than a change of leader takes.
const lateAfter = 5 * time.Second

func overdue(now time.Time, job jobkit.JobInfo) bool {
	return !job.Next.IsZero() && !job.Paused && now.Sub(job.Next) > lateAfter+job.Options.Jitter
}

// strip is a job's recent outcomes, oldest first, and the same in words.
type strip struct {
	States []jobkit.State
	Label  string
}

func outcomes(recent []jobkit.State) strip {
	s := strip{States: slices.Clone(recent)}
	slices.Reverse(s.States)
	var parts []string
	for _, t := range tally(recent) {
		parts = append(parts, fmt.Sprint(t.Count, " ", t.State))
	}
	s.Label = strings.Join(parts, ", ")
	return s
}

var allStates = []jobkit.State{
	jobkit.StateQueued, jobkit.StateRunning, jobkit.StateSucceeded, jobkit.StateFailed,
	jobkit.StateCanceled, jobkit.StateSkipped, jobkit.StateMissed,
}

type stateCount struct {
	State jobkit.State
	Count int
}

// tally counts the states that occur, in the order of allStates.
func tally(states []jobkit.State) (counts []stateCount) {
	seen := map[jobkit.State]int{}
	for _, state := range states {
		seen[state]++
	}
	for _, state := range allStates {
		if seen[state] > 0 {
			counts = append(counts, stateCount{state, seen[state]})
		}
	}
	return counts
}

// percent is an SVG length. Drawings are placed by attributes, since the content policy allows no inline style.
func percent(part, whole float64) string { return fmt.Sprintf("%.2f%%", 100*part/whole) }
