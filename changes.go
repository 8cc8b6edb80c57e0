package jobkit

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/x/jobkit/internal/ledger"
	"github.com/x/jobkit/internal/model"
)

// WithActor returns a context whose operations are recorded in the change log as made by who, with a note that says why.
// An operation refuses a name of over 200 bytes, or a note of over 1 KiB.
func WithActor(ctx context.Context, who, note string) context.Context {
	return ledger.WithActor(ctx, model.Actor{Who: strings.TrimSpace(who), Note: strings.TrimSpace(note)})
}

// WithVersion returns a context whose operations fail with [ErrChanged] unless their job or run
// still has the given [JobInfo.Version] or [RunInfo.Version]. So a person acts only on what they have seen.
// For [Scheduler.Define], the version "" requires that there is no such job yet.
func WithVersion(ctx context.Context, version string) context.Context {
	return ledger.WithVersion(ctx, version)
}

// Change is one entry of the change log, which keeps the latest 10,000 changes by operators and deploys.
type Change struct {
	// At is by Redis's clock, in UTC.
	At time.Time
	// Action is one of "pause", "resume", "hold", "release", "hold-app", "release-app", "override", "define", "remove", "deploy",
	// "trigger", "cancel", "cancel-queued", "retry", "backfill", "limit", "cordon" and "uncordon". Later releases may add more.
	// A trigger, and the cancel of a delayed run that is not due yet, are recorded only if they have an actor.
	Action string
	// Job and Run say what was changed. Subject is set instead for a change to a limit or a peer, and is its name.
	Job     string
	Run     RunID
	Subject string
	// Detail says what changed, for people to read. It never has a job's params.
	Detail string
	// Actor and Note are from [WithActor].
	Actor, Note string
	// Position is its place in the log, to pass as [ChangeFilter.After].
	Position string
}

// ChangeFilter selects changes. The zero ChangeFilter selects all.
type ChangeFilter struct {
	// Job selects the changes to one job and its runs. That leaves out those to the whole app, such as its hold.
	Job string
	// Since and Until bound At: from Since, and before Until.
	Since, Until time.Time
	// After selects the changes that are listed after the one with this Position, to go on from the last of a page.
	After string
}

// Changes lists the change log, newest first, reading a page at a time. An error ends the list.
func (s *Scheduler) Changes(ctx context.Context, f ChangeFilter) iter.Seq2[Change, error] {
	return func(yield func(Change, error) bool) {
		until, after := micros(f.Until), strings.TrimSpace(f.After)
		// Changes that two processes make in one microsecond have the same Order. Those with this one are passed over, up to After itself.
		var passing int64
		if after != "" {
			digits, _, _ := strings.Cut(after, "-")
			order, err := strconv.ParseInt(digits, 10, 63)
			if err != nil || order <= 0 {
				yield(Change{}, model.Invalid(fmt.Errorf("ChangeFilter.After is %.40q, which is not the Position of a change", after)))
				return
			}
			until, passing = min(cmp.Or(until, order+1), order+1), order
		}
		for entry, err := range s.archive.Changes(ctx, strings.TrimSpace(f.Job), micros(f.Since), until) {
			if err != nil {
				yield(Change{}, err)
				return
			}
			position := positionOf(entry)
			if entry.Order == passing {
				if position == after {
					passing = 0
				}
				continue
			}
			change := Change{
				At: time.UnixMicro(entry.Order).UTC(), Action: entry.Action, Job: entry.Job, Run: RunID(entry.Run), Subject: entry.Subject,
				Detail: entry.Detail, Actor: entry.Who, Note: entry.Note, Position: position,
			}
			if !yield(change, nil) {
				return
			}
		}
	}
}

// positionOf is an entry's Order, and a hash that tells it from others with that Order.
func positionOf(entry model.LogEntry) string {
	hash := fnv.New32a()
	_, _ = fmt.Fprint(hash, entry)
	return fmt.Sprintf("%d-%08x", entry.Order, hash.Sum32())
}
