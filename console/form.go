package console

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/x/jobkit"
)

// formKind ties a kind of option to its inputs in the job form.
type formKind struct {
	name   string
	inputs []string
	read   func(o *jobOptions, form url.Values) error
}

var formKinds = []formKind{
	{"schedule", []string{"when", "schedule"}, readSchedule},
	{"placement", []string{"placement", "shards", "shardParams"}, readPlacement},
	{"backoff", []string{"backoffMin", "backoffMax"}, func(o *jobOptions, form url.Values) error {
		o.BackoffMin, o.BackoffMax = new(form.Get("backoffMin")), new(form.Get("backoffMax"))
		return nil
	}},
	single("zone", func(o *jobOptions, text string) { o.Zone = &text }),
	single("jitter", func(o *jobOptions, text string) { o.Jitter = new(cmp.Or(keyword(text), "0")) }),
	single("timeout", func(o *jobOptions, text string) { o.Timeout = new(cmp.Or(keyword(text), "0")) }),
	single("misfire", func(o *jobOptions, text string) { o.Misfire = &text }),
	single("overlap", func(o *jobOptions, text string) { o.Overlap = &text }),
	single("atMostOnce", func(o *jobOptions, text string) { o.AtMostOnce = new(text == "true") }),
	single("params", func(o *jobOptions, text string) { o.Params = new(typedText(text)) }),
	single("then", func(o *jobOptions, text string) { o.Then = new(lines(text)) }),
	whole("maxParallel", func(o *jobOptions, n int) { o.MaxParallel = &n }),
	whole("maxQueue", func(o *jobOptions, n int) { o.MaxQueue = &n }),
	whole("retries", func(o *jobOptions, n int) { o.Retries = &n }),
}

func single(name string, set func(*jobOptions, string)) formKind {
	return formKind{name, []string{name}, func(o *jobOptions, form url.Values) error {
		set(o, form.Get(name))
		return nil
	}}
}

func whole(name string, set func(*jobOptions, int)) formKind {
	return formKind{name, []string{name}, func(o *jobOptions, form url.Values) error {
		n, err := parseInt(name, cmp.Or(keyword(form.Get(name)), "0"))
		set(o, n)
		return err
	}}
}

func readSchedule(o *jobOptions, form url.Values) error {
	switch when, text := form.Get("when"), strings.TrimSpace(form.Get("schedule")); when {
	case "":
	case "cron":
		o.Cron = &text
	case "every":
		o.Every = &text
	case "fixedDelay":
		o.FixedDelay = &text
	case "at":
		zone, err := loadZone(form.Get("zone"))
		if err != nil {
			return err
		}
		at, err := parseWallTime(text, zone)
		o.At = new(at.Format(time.RFC3339Nano))
		return err
	default:
		return invalid("%.40q is no kind of schedule", when)
	}
	return nil
}

func readPlacement(o *jobOptions, form url.Values) error {
	switch placement := form.Get("placement"); placement {
	case "broadcast":
		o.Broadcast = new(true)
	case "shards":
		n, err := parseInt("shards", form.Get("shards"))
		o.Shards = &n
		return err
	case "shardParams":
		o.ShardParams = new(lines(form.Get("shardParams")))
	default:
		o.Route = &placement
	}
	return nil
}

// formOf fills the job form, and notes a fingerprint of each kind. Saving applies only the kinds
// that no longer match theirs, so it neither undoes what someone else changed in the
// meantime, nor alters a value that an input cannot hold exactly.
func formOf(o jobkit.JobOptions) url.Values {
	form := url.Values{}
	for name, value := range map[string]string{
		"zone": o.Zone, "jitter": unlessZero(o.Jitter, exactDuration), "misfire": string(o.Misfire),
		"placement": o.Route.String(), "shards": unlessZero(o.Shards, strconv.Itoa), "shardParams": strings.Join(o.ShardParams, "\n"),
		"maxParallel": unlessZero(o.MaxParallel, strconv.Itoa), "overlap": string(o.Overlap), "maxQueue": strconv.Itoa(o.MaxQueue),
		"timeout": unlessZero(o.Timeout, exactDuration), "retries": strconv.Itoa(o.Retries),
		"backoffMin": exactDuration(o.BackoffMin), "backoffMax": exactDuration(o.BackoffMax),
		"atMostOnce": strconv.FormatBool(o.AtMostOnce), "params": o.Params, "then": strings.Join(o.Then, "\n"),
	} {
		form.Set(name, value)
	}
	setSchedule := func(when, text string) { form["when"], form["schedule"] = []string{when}, []string{text} }
	switch {
	case o.Cron != "":
		setSchedule("cron", strings.Join(strings.Fields(o.Cron), " "))
	case o.Every != 0:
		setSchedule("every", exactDuration(o.Every))
	case o.FixedDelay != 0:
		setSchedule("fixedDelay", exactDuration(o.FixedDelay))
	case !o.At.IsZero():
		setSchedule("at", o.At.Format(time.RFC3339Nano))
	}
	switch {
	case o.Broadcast:
		form.Set("placement", "broadcast")
	case len(o.ShardParams) > 0:
		form.Set("placement", "shardParams")
	case o.Shards > 0:
		form.Set("placement", "shards")
	}
	for _, kind := range formKinds {
		form.Set("was."+kind.name, kind.fingerprint(form))
	}
	return form
}

// applyForm changes the kinds that were edited, and unsets those marked to be reset.
func (o *jobOptions) applyForm(form url.Values) error {
	for _, kind := range formKinds {
		var edited jobOptions
		switch {
		case slices.Contains(form["reset"], kind.name):
		case kind.edited(form):
			if err := kind.read(&edited, form); err != nil {
				return err
			}
		default:
			continue
		}
		o.copyKind(kind.name, edited)
	}
	return nil
}

func (k formKind) fingerprint(form url.Values) string {
	return fingerprint(strings.Join(each(k.inputs, form.Get), "\t"))
}

func (k formKind) edited(form url.Values) bool { return k.fingerprint(form) != form.Get("was."+k.name) }

// fingerprint is the same for a text, and for what a browser sends back after showing it.
func fingerprint(text string) string {
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.ReplaceAll(typedText(text), "\x00", "\ufffd"))))
}

// typedText undoes the CRLF that browsers end a textarea's lines with.
func typedText(text string) string {
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
}

// lines returns the lines that are not blank, trimmed.
func lines(text string) []string {
	return slices.DeleteFunc(each(strings.Split(typedText(text), "\n"), strings.TrimSpace), func(line string) bool { return line == "" })
}

func unlessZero[T int | time.Duration](value T, format func(T) string) string {
	if value == 0 {
		return ""
	}
	return format(value)
}
