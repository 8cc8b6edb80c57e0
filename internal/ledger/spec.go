package ledger

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"
)

// Kinds of When. The empty kind has no ticks.
const (
	WhenCron  = "cron"
	WhenEvery = "every"
	WhenDelay = "delay"
	WhenAt    = "at"
)

// When is a schedule as declared. Every field is always stored, so that an override replaces the whole.
type When struct {
	Kind     string        `json:"kind"`
	Cron     string        `json:"cron"`
	Interval time.Duration `json:"interval"`
	At       int64         `json:"at"`
}

// Kinds of Where.
const (
	WhereRoute       = "route"
	WhereBroadcast   = "broadcast"
	WhereShards      = "shards"
	WhereShardParams = "shardParams"
)

// Where is a placement as declared, and is stored whole as When is.
type Where struct {
	Kind   string   `json:"kind"`
	Route  string   `json:"route"`
	Shards int      `json:"shards"`
	Params []string `json:"params"`
}

// Backoff bounds the wait before a retry.
type Backoff struct {
	Min time.Duration `json:"min"`
	Max time.Duration `json:"max"`
}

// Policies for ticks that are too late, and for runs that meet an earlier one.
const (
	MisfireOnce = "once"
	MisfireSkip = "skip"
	MisfireAll  = "all"

	OverlapQueue   = "queue"
	OverlapSkip    = "skip"
	OverlapReplace = "replace"
	OverlapAllow   = "allow"
)

// Spec holds the options that one declaration or override sets.
type Spec struct {
	// AppZone is the Config.Zone of whoever wrote the Spec.
	AppZone     string         `json:"appZone,omitempty"`
	When        *When          `json:"schedule,omitempty"`
	Zone        *string        `json:"zone,omitempty"`
	Jitter      *time.Duration `json:"jitter,omitempty"`
	Misfire     *string        `json:"misfire,omitempty"`
	Where       *Where         `json:"placement,omitempty"`
	MaxParallel *int           `json:"maxParallel,omitempty"`
	Overlap     *string        `json:"overlap,omitempty"`
	MaxQueue    *int           `json:"maxQueue,omitempty"`
	Timeout     *time.Duration `json:"timeout,omitempty"`
	Retries     *int           `json:"retries,omitempty"`
	Backoff     *Backoff       `json:"backoff,omitempty"`
	AtMostOnce  *bool          `json:"atMostOnce,omitempty"`
	Params      *string        `json:"params,omitempty"`
	Then        *[]string      `json:"then,omitempty"`
}

// Options is what a declaration and its override come to, with defaults.
type Options struct {
	AppZone     string        `json:"appZone"`
	When        When          `json:"schedule"`
	Zone        string        `json:"zone"`
	Jitter      time.Duration `json:"jitter"`
	Misfire     string        `json:"misfire"`
	Where       Where         `json:"placement"`
	MaxParallel int           `json:"maxParallel"`
	Overlap     string        `json:"overlap"`
	MaxQueue    int           `json:"maxQueue"`
	Timeout     time.Duration `json:"timeout"`
	Retries     int           `json:"retries"`
	Backoff     Backoff       `json:"backoff"`
	AtMostOnce  bool          `json:"atMostOnce"`
	Params      string        `json:"params"`
	Then        []string      `json:"then"`
}

func defaultOptions() Options {
	return Options{
		Misfire: MisfireOnce, Where: Where{Kind: WhereRoute, Route: "round-robin"},
		Overlap: OverlapQueue, MaxQueue: 100, Backoff: Backoff{time.Second, time.Minute},
	}
}

// Encode returns the stored form of s. It checks the texts, which JSON would alter or copy at length.
func (s Spec) Encode() (string, error) {
	var errs []error
	if s.Params != nil {
		errs = append(errs, checkText("Params", *s.Params, MaxParamsBytes))
	}
	if s.Where != nil {
		errs = append(errs, checkShardParams(s.Where.Params))
	}
	if s.Then != nil {
		children, err := cleanChildren(*s.Then)
		s.Then, errs = &children, append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		return "", Invalid(err)
	}
	data, err := json.Marshal(s)
	return string(data), err
}

// InZone returns an encoded Spec with its AppZone set.
func InZone(encoded, zone string) string {
	var s Spec
	if zone == "" || json.Unmarshal([]byte(encoded), &s) != nil {
		return encoded
	}
	s.AppZone = zone
	data, _ := json.Marshal(s) // it was JSON a moment ago
	return string(data)
}

func checkText(what, text string, limit int) error {
	if err := CheckSize(what, text, limit); err != nil {
		return err
	}
	if !utf8.ValidString(text) {
		return fmt.Errorf("%s is not UTF-8: encode binary data, with base64 for example", what)
	}
	return nil
}

func checkShardParams(params []string) error {
	if len(params) > MaxShards {
		return fmt.Errorf("ShardParams has %d values; the limit is %d", len(params), MaxShards)
	}
	total := 0
	for _, param := range params {
		if err := checkText("a value of ShardParams", param, maxShardParamBytes); err != nil {
			return err
		}
		total += len(param)
	}
	if total > maxShardParamsBytes {
		return fmt.Errorf("ShardParams has %d bytes in all; the limit is %d", total, maxShardParamsBytes)
	}
	return nil
}

func cleanChildren(names []string) ([]string, error) {
	if len(names) > maxChildren {
		return nil, fmt.Errorf("Then names %d jobs; the limit is %d", len(names), maxChildren) //nolint:staticcheck // Then is a name
	}
	children := []string{}
	for _, name := range names {
		name, err := CleanName("job name in Then", name)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(children, name) {
			children = append(children, name)
		}
	}
	return children, nil
}
