package console

import (
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/x/jobkit"
)

func keyword(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

func parseInt(name, text string) (int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil {
		return 0, invalid("%s is %.40q and must be a whole number", name, text)
	}
	return n, nil
}

func parseDuration(name, text string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.Join(strings.Fields(keyword(text)), ""))
	if err != nil {
		return 0, invalid("%s is %.40q and must be a duration such as 500ms, 30s, 5m or 36h", name, text)
	}
	return d, nil
}

func parseTime(name, text string) (time.Time, error) {
	t, err := time.Parse(time.RFC3339, strings.ToUpper(strings.TrimSpace(text)))
	if err != nil {
		return t, invalid("%s is %.40q and must be a time such as 2030-01-31T09:00:00Z; in a URL, write + as %%2B", name, text)
	}
	return t, nil
}

// parseWallTime reads a time as people type it, in zone unless it has an offset.
func parseWallTime(text string, zone *time.Location) (time.Time, error) {
	clean := strings.Join(strings.Fields(strings.ToUpper(text)), "T")
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, clean, zone); err == nil {
			return t, nil
		}
	}
	return time.Time{}, invalid("the time is %.40q and must look like 2030-01-31 09:00", text)
}

// number reads a query parameter from lo to hi, which is usual if absent.
func (x *exchange) number(name string, usual, lo, hi int) (int, error) {
	if keyword(x.query.Get(name)) == "" {
		return usual, nil
	}
	n, err := parseInt(name, x.query.Get(name))
	if err == nil && (n < lo || n > hi) {
		err = invalid("%s is %d and must be from %d to %d", name, n, lo, hi)
	}
	return n, err
}

func (x *exchange) instant(name string) (time.Time, error) {
	if keyword(x.query.Get(name)) == "" {
		return time.Time{}, nil
	}
	return parseTime(name, x.query.Get(name))
}

func (x *exchange) runID() (jobkit.RunID, error) {
	return required("id", jobkit.RunID(x.query.Get("id")))
}

func required(name string, id jobkit.RunID) (jobkit.RunID, error) {
	if id = jobkit.RunID(strings.TrimSpace(string(id))); id == "" {
		return "", invalid("%s is missing: give a run's ID", name)
	}
	return id, nil
}

func (x *exchange) jobFilter() (f jobkit.JobFilter, err error) {
	f = jobkit.JobFilter{Search: x.query.Get("search"), After: x.query.Get("after")}
	if text := keyword(x.query.Get("attention")); text != "" {
		if f.Attention, err = strconv.ParseBool(text); err != nil {
			return f, invalid("attention is %.40q and must be true or false", text)
		}
	}
	return f, nil
}

func (x *exchange) runFilter() (f jobkit.RunFilter, err error) {
	f = jobkit.RunFilter{Job: strings.TrimSpace(x.query.Get("job")), After: jobkit.RunID(x.query.Get("after")), Brief: true}
	for state := range strings.SplitSeq(strings.Join(x.query["state"], ","), ",") {
		if state = keyword(state); state != "" {
			f.States = append(f.States, jobkit.State(state))
		}
	}
	if f.Since, err = x.instant("since"); err != nil {
		return f, err
	}
	f.Until, err = x.instant("until")
	return f, err
}

// take reads the first n items of a list, and says whether it has more.
func take[T any](list iter.Seq2[T, error], n int) (items []T, more bool, err error) {
	for item, err := range list {
		if err != nil {
			return nil, false, err
		}
		if len(items) == n {
			return items, true, nil
		}
		items = append(items, item)
	}
	return items, false, nil
}

// window returns up to n items, from an index that may be past the end.
func window[T any](items []T, from, n int) []T {
	items = items[min(from, len(items)):]
	return items[:min(n, len(items))]
}
