package ledger

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Limits on what users pass in. docs/jobs.md states them.
const (
	MaxNameBytes   = 200
	MaxKeyBytes    = 1024
	MaxParamsBytes = 64 << 10
	MaxCursorBytes = 4 << 10
	MaxResultBytes = 4 << 10
	MaxErrorBytes  = 8 << 10
	MaxLineBytes   = 8 << 10
	MaxShards      = 10_000

	maxShardParamBytes  = 4 << 10
	maxShardParamsBytes = 1 << 20
	maxChildren         = 100
	maxRetries          = 10_000
	maxQueue            = 5_000
)

// Limits on what the ledger holds.
const (
	// maxOpenRuns bounds one job's runs that wait or run, whatever its overlap policy.
	maxOpenRuns = 10_000
	// crowdedAt is the number of open runs in an app from which no more may queue.
	crowdedAt      = 100_000
	maxInboxNotes  = 100_000
	maxDepth       = 100
	keptAttempts   = 25
	keptOutcomes   = 20
	maxLosses      = 2
	maxReasonBytes = 1 << 10
)

// Retention says how much history an app keeps.
type Retention struct {
	Runs     int
	Age      time.Duration
	LogBytes int64
	Bytes    int64
}

// ErrNotFound is wrapped by errors about a job or run that does not exist.
var ErrNotFound = errors.New("not found")

// ErrInvalid is wrapped by errors that the caller's input caused.
var ErrInvalid = errors.New("invalid request")

type invalidError struct{ error }

func (invalidError) Is(target error) bool { return target == ErrInvalid }

// Invalid returns an error with err's text that matches ErrInvalid, or nil for nil.
func Invalid(err error) error {
	if err == nil {
		return nil
	}
	return invalidError{err}
}

// CleanName trims a name and checks it. what says whose name it is.
func CleanName(what, name string) (string, error) {
	name = strings.TrimSpace(name)
	switch {
	case name == "":
		return "", Invalid(fmt.Errorf("the %s is empty", what))
	case len(name) > MaxNameBytes:
		return "", Invalid(fmt.Errorf("the %s %.40q… has %d bytes; the limit is %d", what, name, len(name), MaxNameBytes))
	case !utf8.ValidString(name):
		return "", Invalid(fmt.Errorf("the %s %q is not UTF-8", what, name))
	case strings.ContainsFunc(name, invisible):
		return "", Invalid(fmt.Errorf("the %s %+q has a control or zero-width character: remove it", what, name))
	}
	return name, nil
}

func invisible(r rune) bool { return unicode.IsControl(r) || r == '\u200b' || r == '\ufeff' }

// CheckSize refuses text that is longer than limit.
func CheckSize(what, text string, limit int) error {
	if len(text) > limit {
		return Invalid(fmt.Errorf("%s has %d bytes; the limit is %d", what, len(text), limit))
	}
	return nil
}

const cutMark = "… [cut]"

// Cut shortens text to at most limit bytes, between characters, and marks it if it did.
func Cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	end := limit - len(cutMark)
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + cutMark
}
