package jobkit

import (
	"cmp"
	"context"
	"fmt"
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
		until := micros(f.Until)
		var after, at changePosition
		if text := strings.TrimSpace(f.After); text != "" {
			var valid bool
			if after, valid = parseChangePosition(text); !valid {
				yield(Change{}, model.Invalid(fmt.Errorf("ChangeFilter.After is %.40q, which is not the Position of a change", text)))
				return
			}
			until = min(cmp.Or(until, after.order+1), after.order+1)
		}
		for entry, err := range s.archive.Changes(ctx, strings.TrimSpace(f.Job), micros(f.Since), until) {
			if err != nil {
				yield(Change{}, err)
				return
			}
			if at = at.next(entry.Order); at.order == after.order && at.ties <= after.ties {
				continue
			}
			change := Change{
				At: time.UnixMicro(entry.Order).UTC(), Action: entry.Action, Job: entry.Job, Run: RunID(entry.Run), Subject: entry.Subject,
				Detail: entry.Detail, Actor: entry.Who, Note: entry.Note, Position: at.String(),
			}
			if !yield(change, nil) {
				return
			}
		}
	}
}

// changePosition is a place in a listing of the change log. Changes that two processes make in one microsecond have the same order.
type changePosition struct {
	order int64
	// ties counts the changes with that order that are listed before this one.
	ties uint64
}

// next returns the position of the change that is listed after p.
func (p changePosition) next(order int64) changePosition {
	if order == p.order {
		return changePosition{order, p.ties + 1}
	}
	return changePosition{order: order}
}

func (p changePosition) String() string {
	if p.ties == 0 {
		return strconv.FormatInt(p.order, 10)
	}
	return fmt.Sprintf("%d-%d", p.order, p.ties)
}

func parseChangePosition(text string) (p changePosition, valid bool) {
	order, ties, _ := strings.Cut(text, "-")
	var orderErr, tiesErr error
	p.order, orderErr = strconv.ParseInt(order, 10, 63) // the spare bit leaves room to add 1
	p.ties, tiesErr = strconv.ParseUint(cmp.Or(ties, "0"), 10, 64)
	return p, orderErr == nil && tiesErr == nil && p.order > 0
}
